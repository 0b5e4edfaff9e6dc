"""Every table. Importing the modules is how Django finds them."""

from mining.models import (  # noqa: F401
    actions,
    anomaly,
    datasets,
    erasures,
    indicators,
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
