from mining.models import anomaly, datasets, jobs, studies, uploads

__all__ = ["anomaly", "datasets", "jobs", "studies", "uploads"]
