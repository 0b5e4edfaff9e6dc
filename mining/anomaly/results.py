"""What an anomaly run stores besides its rows. Arrays are by the cases' positions in the run's version."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from django.db.models import Q
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.paper.study import Sweep
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import TextColumn
from mining.studies.results import Results, Summary

Scores = Mapping[str, NDArray[np.float64]]  # By method.

THETAS = np.arange(101) / 100  # Where normality is binned, and the sweep over θ is drawn.
SCORE_STEP = 0.25
HAS_MODEL = Q(arrays__name="model")  # A filter for runs.


class AnomalySummary(Summary):
    methods: list[str]
    left_out: str  # Why not every method was run.
    distribution: list[int]  # A histogram of the scores of the run's own method.
    edges: list[float]
    # Where the similarity methods were run. The counts are by measure and k.
    measures: list[str] = []
    ks: list[int] = []
    flagged_by_theta: list[list[list[int]]] = []
    cluster_counts: list[list[int]] = []

    @classmethod
    def of(cls, method: str, scores: Scores, sweep: Sweep | None, left_out: str) -> Self:
        score = scores[method]
        if method == "context":
            edges = np.arange(score.min() // SCORE_STEP, score.max() // SCORE_STEP + 2) * SCORE_STEP
        else:
            score, edges = (1 - score).clip(0, 1), THETAS
        counts = np.histogram(score, edges)[0].tolist()
        summary = cls(methods=list(scores), left_out=left_out, distribution=counts, edges=edges.tolist())
        if sweep:
            summary.measures, summary.ks = list(sweep.measures), list(sweep.ks)
            summary.flagged_by_theta = [
                [np.searchsorted(row, THETAS).tolist() for row in rows] for rows in np.sort(sweep.normality)
            ]
            summary.cluster_counts = sweep.cluster_counts.tolist()
        return summary


class NormalPool(NamedTuple):
    """An even sample of the ranking, among which a case's most similar normal one is sought."""

    position: NDArray[np.int64]
    rank: NDArray[np.int64]
    stay: NDArray[np.int64]
    offsets: NDArray[np.int64]
    activity: NDArray[np.int32]


class ReasonGroup(NamedTuple):
    """The flagged cases with one main reason."""

    key: str
    title: str
    kind: str
    cases: int
    first_rank: int


class AnomalyResults(Results[AnomalySummary]):
    summary_class = AnomalySummary

    @cached_property
    def parameters(self) -> AnomalyParameters:
        return AnomalyParameters.checked(self.run.parameters)

    @property
    def method(self) -> str:
        """Return the method that ranks the cases. Others may have been run beside it."""
        return str(self.run.parameters["method"])

    @property
    def by_context(self) -> bool:
        return self.method == "context"

    @property
    def has_similarity(self) -> bool:
        return bool(self.summary.ks)

    def reason_groups(self, maximum: int | None = None, also: str | None = None) -> list[ReasonGroup]:
        """Return the largest groups first. The one with the key `also` is given even past the `maximum`."""
        groups = enumerate(map(ReasonGroup._make, self.run.threshold.groups))
        return [it for place, it in groups if maximum is None or place < maximum or it.key == also]

    def scores(self) -> Scores:
        return self._load("scores")

    def event_counts(self) -> NDArray[np.int64]:
        return self._load("lengths")["events"]

    def ranking(self) -> NDArray[np.int64]:
        """Return the positions, the most unusual first.

        `CaseScore` holds the same order, for lists that filter and page in SQL. Accuracy, outcomes and
        group comparisons need all of it at once: at 100,000 cases the rows take some fifty times as long.
        """
        return self._load("ranking")["position"].astype(np.int64)

    def save_scores(
        self, scores: Scores, ranking: NDArray[np.int64], event_counts: NDArray[np.int64]
    ) -> None:
        positions = {"position": ranking.astype(np.int32)}
        self.save_all({"scores": scores, "lengths": {"events": event_counts}, "ranking": positions})

    def normality(self) -> NDArray[np.float64]:
        """Return it by the run's own measure and k."""
        return self._load("normality")["chosen"]

    def sweep(self) -> Sweep:
        summary, normality = self.summary, self._load("normality")["sweep"]
        measures: tuple[Any, ...] = tuple(summary.measures)
        return Sweep(measures, tuple(summary.ks), normality, np.array(summary.cluster_counts))

    def save_normality(self, chosen: NDArray[np.float64], sweep: Sweep) -> None:
        self.save_all({"normality": {"chosen": chosen, "sweep": sweep.normality}})

    def has_model(self) -> bool:
        return self._has("model")

    def model(self) -> Model:
        """Return the context detector that the run fitted, ready for `scoring.apply`."""
        if "context" not in self.summary.methods:
            raise Refusal(f"{self.run} did not fit the context detector. Run it again with that method.")
        return Model.from_arrays(self._load("model"))

    def replace_model(self, model: Model | None) -> None:
        self._delete("model")
        if model:
            self.save_all({"model": model.as_arrays()})

    def usual_times(self) -> dict[str, tuple[int, int]]:
        """Return the span in which 8 in 10 of its patients first had each activity, the commonest first."""
        names = self.run.version.vocabulary.activities
        return {names[code]: (low, high) for code, low, high in self._load("usual")["rows"].tolist()}

    def normal_pool(self) -> NormalPool:
        return NormalPool(**self._load("pool"))

    def save_normal_cases(self, usual_times: NDArray[np.int64], pool: NormalPool) -> None:
        """Store them. `usual_times` has a row an activity: its code, and the two ends of its span."""
        self.save_all({"usual": {"rows": usual_times}, "pool": pool._asdict()})

    def reason_titles(self) -> tuple[NDArray[np.int32], TextColumn]:
        """Return, for each kind of reason that a case has, the case's place in the ranking and the title."""
        stored = self._load("deviations")
        return stored["place"], TextColumn(stored["title"], stored["titles"].tobytes().decode().split("\0"))

    def save_reason_titles(self, places: NDArray[np.int32], titles: TextColumn) -> None:
        names = np.frombuffer("\0".join(titles.names).encode(), np.uint8)
        self.save_all({"deviations": {"place": places, "title": titles.codes, "titles": names}})

    def drop_position(self, position: int) -> None:
        """Take a case out of the arrays and the summary. The caller saves normal cases and titles anew."""
        by_position = ["scores", "lengths", *(["normality"] if self.has_similarity else [])]
        kept = {
            name: {key: np.delete(array, position, -1) for key, array in self._load(name).items()}
            for name in by_position
        }
        ranking = self._load("ranking")["position"]
        ranking = ranking[ranking != position]
        ranking -= ranking > position
        self._delete(*by_position, "ranking", "usual", "pool", "deviations")
        self.save_all(kept | {"ranking": {"position": ranking}})
        sweep = self.sweep() if self.has_similarity else None
        self.save_summary(AnomalySummary.of(self.method, kept["scores"], sweep, self.summary.left_out))
