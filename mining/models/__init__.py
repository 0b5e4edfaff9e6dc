from mining.models import anomaly, datasets, jobs, pathways, patterns, review, studies, tokens, truth, uploads

__all__ = [
    "anomaly",
    "datasets",
    "jobs",
    "pathways",
    "patterns",
    "review",
    "studies",
    "tokens",
    "truth",
    "uploads",
]
