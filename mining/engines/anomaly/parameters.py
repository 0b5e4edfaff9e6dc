"""What a researcher can set in an anomaly study."""

from typing import Literal

from mining.engines.parameters import Parameters, parameter

Measure = Literal["paper", "edit"]
Resolution = Literal["exact", "hours", "days"]

PAPER_THETA = 0.3
MEASURES: dict[Measure, str] = {
    "paper": "Similarity of steps and their timing",
    "edit": "Similarity of steps alone (edit distance)",
}


class SimilarityParameters(Parameters):
    method: Measure = parameter(
        "paper",
        "Method",
        "How cases are compared: by their steps and when each happened, or by the steps alone.",
        choices={str(measure): label for measure, label in MEASURES.items()},
    )
    resolution: Resolution = parameter(
        "exact",
        "Time resolution",
        "How finely time since a case's first event is counted. Steps that then tie are put in name order.",
        choices={"exact": "Exact times", "hours": "Whole hours", "days": "Calendar days"},
        advanced=True,
    )


class AnomalyParameters(SimilarityParameters):
    share: float = parameter(
        0.05,
        "Share of cases to flag",
        "How much of the log can be reviewed: 0.05 flags the most unusual 5%. Not used when θ is given.",
        gt=0,
        lt=1,
    )
    theta: float | None = parameter(
        None,
        "Threshold θ",
        "Flag each case whose normality, from 0 to 1, is below this. The published method uses 0.3.",
        advanced=True,
        ge=0,
        le=1,
    )
    k: int = parameter(
        6,
        "Neighbours k",
        "How many similar cases decide which cluster a case joins. More gives fewer, larger clusters.",
        advanced=True,
        ge=1,
        le=100,
    )
    folds: int = parameter(
        10,
        "Folds",
        "The log is split into this many parts, and each is scored by a model of the others.",
        advanced=True,
        ge=2,
        le=1000,
    )
    seed: int = parameter(
        0,
        "Seed",
        "Decides how cases are split into folds. The same seed gives the same result.",
        advanced=True,
        ge=0,
        lt=2**32,
    )
