"""What a researcher can set in an anomaly study."""

from typing import Literal

from mining.engines.parameters import Parameters, parameter, share

Measure = Literal["paper", "edit"]
Method = Literal["context", "paper", "edit"]
Resolution = Literal["exact", "hours", "days"]

PAPER_THETA, DEFAULT_SHARE = 0.3, 0.05
MEASURES: dict[Measure, str] = {
    "paper": "Similarity of steps and their timing",
    "edit": "Similarity of steps alone (edit distance)",
}
METHODS = {"context": "Surprises in context"} | {str(key): text for key, text in MEASURES.items()}
RANKINGS = {"priority": "Priority"} | METHODS


def _resolution() -> Resolution:
    return parameter(
        "exact",
        "Time resolution",
        "For similarity: how finely time since a case's first event is counted. "
        "Steps that then tie are put in name order.",
        choices={"exact": "Exact times", "hours": "Whole hours", "days": "Calendar days"},
        advanced=True,
    )


class SimilarityParameters(Parameters):
    method: Measure = parameter(
        "paper",
        "Method",
        "How cases are compared: by their steps and when each happened, or by the steps alone.",
        choices={str(measure): label for measure, label in MEASURES.items()},
    )
    resolution: Resolution = _resolution()


class AnomalyParameters(Parameters):
    method: Method = parameter(
        "context",
        "Method",
        "The first scores each event by how surprising it is, and is the most accurate. "
        "The others are the published method, which compares whole cases.",
        choices=METHODS,
        advanced=True,
    )
    rank_by: Literal["priority", "score"] = parameter(
        "priority",
        "Rank by",
        "For surprises in context: priority puts first the care that most needs a physician’s look. "
        "The score puts first whatever is most unusual, including recording errors.",
        choices={"priority": "Priority", "score": "Score"},
        advanced=True,
    )
    share: float | None = share(
        None,
        "Share of cases to flag",
        "Flag this much of the log, from the top of the ranking.",
        gt=0,
        lt=1,
    )
    cases: int | None = parameter(
        None, "Number of cases to flag", "Flag this many, in place of a share.", ge=0, le=10**9
    )
    compare: Literal["if quick", "always", "never"] = parameter(
        "if quick",
        "Run the other methods too",
        "To see them side by side. The similarity methods take long on a large log.",
        choices={"if quick": "If that is quick", "always": "Always", "never": "Never"},
        advanced=True,
    )
    resolution: Resolution = _resolution()
    theta: float | None = parameter(
        None,
        "Threshold θ",
        "For similarity: flag each case whose normality, from 0 to 1, is below this, in place of a share. "
        "The published method uses 0.3.",
        advanced=True,
        ge=0,
        le=1,
    )
    k: int = parameter(
        6,
        "Neighbours k",
        "For similarity: how many similar cases decide which cluster a case joins. "
        "More gives fewer, larger clusters.",
        advanced=True,
        ge=1,
        le=100,
    )
    folds: int | None = parameter(
        None,
        "Folds",
        "The log is split into this many parts, and each is scored by a model of the others. "
        "By default 5 for surprises in context, and 10 for similarity.",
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

    @property
    def by_priority(self) -> bool:
        return self.method == "context" and self.rank_by == "priority"

    @property
    def flags_strong(self) -> bool:
        """Whether the cases with a strong deviation are flagged, and not a share or a number."""
        return self.by_priority and self.share is None and self.cases is None

    @property
    def ranked_by(self) -> str:
        """The one of `RANKINGS` that decides the flags."""
        return "priority" if self.by_priority else self.method

    @property
    def measure(self) -> Measure:
        """The one that is used wherever cases are compared."""
        return "edit" if self.method == "edit" else "paper"

    @property
    def similarity_folds(self) -> int:
        return self.folds or 10

    @property
    def share_to_flag(self) -> float:
        """The share that applies where neither a number, θ nor the strong deviations decide the flags."""
        return self.share or DEFAULT_SHARE

    def count_to_flag(self, cases: int) -> int:
        """Return how many cases a share or a number comes to."""
        return max(1, round(self.share_to_flag * cases)) if self.cases is None else self.cases
