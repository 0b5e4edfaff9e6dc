from mining.models import (
    anomaly,
    datasets,
    erasures,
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
    "erasures",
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
