from mining.models import (
    anomaly,
    datasets,
    erasures,
    jobs,
    labels,
    monitors,
    pathways,
    patterns,
    review,
    studies,
    tokens,
    uploads,
)

__all__ = [
    "anomaly",
    "datasets",
    "erasures",
    "jobs",
    "labels",
    "monitors",
    "pathways",
    "patterns",
    "review",
    "studies",
    "tokens",
    "uploads",
]
