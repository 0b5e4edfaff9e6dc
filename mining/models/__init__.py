from mining.models import (
    anomaly,
    datasets,
    jobs,
    monitors,
    pathways,
    patterns,
    review,
    studies,
    tokens,
    truth,
    uploads,
)

__all__ = [
    "anomaly",
    "datasets",
    "jobs",
    "monitors",
    "pathways",
    "patterns",
    "review",
    "studies",
    "tokens",
    "truth",
    "uploads",
]
