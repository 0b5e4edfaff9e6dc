from mining.models import anomaly, datasets, jobs, pathways, patterns, studies, uploads

__all__ = ["anomaly", "datasets", "jobs", "pathways", "patterns", "studies", "uploads"]
