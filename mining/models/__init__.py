from mining.models import anomaly, datasets, jobs, pathways, patterns, review, studies, truth, uploads

__all__ = ["anomaly", "datasets", "jobs", "pathways", "patterns", "review", "studies", "truth", "uploads"]
