"""What an anomaly run stores besides its rows. Arrays are by the cases' positions in the run's version."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from django.db.models import Q
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.paper.study import THETAS, Sweep
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.anomaly.priority.model import Model as PriorityModel
from mining.engines.anomaly.priority.ranking import Evidence
from mining.engines.anomaly.priority.reasons import DeviationKind
from mining.engines.anomaly.priority.recording import RecordingErrors
from mining.engines.logs.event_log import TextColumn
from mining.studies.results import Arrays, Results, Summary

Scores = Mapping[str, NDArray[np.float64]]  # By each of `parameters.RANKINGS` that was computed.

SCORE_STEP, PRIORITY_STEP = 0.25, 0.5
HAS_MODEL, HAS_ERRORS = Q(arrays__name="model"), Q(arrays__name="errors")  # Filters for runs.


class AnomalySummary(Summary):
    methods: list[str]
    left_out: str  # Why not every method was run.
    distribution: list[int]  # A histogram of the scores of the run's own method.
    edges: list[float]
    priority_distribution: list[int] = []  # Where the priority was computed.
    priority_edges: list[float] = []
    # Where the similarity methods were run. The counts are by measure and k.
    measures: list[str] = []
    ks: list[int] = []
    flagged_by_theta: list[list[list[int]]] = []
    cluster_counts: list[list[int]] = []

    @classmethod
    def of(cls, method: str, scores: Scores, sweep: Sweep | None, left_out: str) -> Self:
        score = scores[method]
        if method == "context":
            edges = _edges(score, SCORE_STEP)
        else:
            score, edges = (1 - score).clip(0, 1), THETAS
        counts = np.histogram(score, edges)[0].tolist()
        methods = [name for name in scores if name != "priority"]
        summary = cls(methods=methods, left_out=left_out, distribution=counts, edges=edges.tolist())
        if "priority" in scores:
            histogram = np.histogram(scores["priority"], _edges(scores["priority"], PRIORITY_STEP))
            summary.priority_distribution, summary.priority_edges = (it.tolist() for it in histogram)
        if sweep:
            summary.measures, summary.ks = list(sweep.measures), list(sweep.ks)
            summary.flagged_by_theta = sweep.flagged.tolist()
            summary.cluster_counts = sweep.cluster_counts.tolist()
        return summary


def _edges(values: NDArray[np.float64], step: float) -> NDArray[np.float64]:
    return np.arange(values.min() // step, values.max() // step + 2) * step


def _as_bytes(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


class RankedEvidence(NamedTuple):
    """What verdicts reweigh. It has the cases whose reasons are stored, by their place in the ranking."""

    evidence: Evidence
    kinds: Sequence[DeviationKind]
    priority: NDArray[np.float64]

    def without(self, place: int) -> "RankedEvidence":
        case, kind, weight, floor = self.evidence
        if place >= len(floor):
            return self
        kept = case != place
        evidence = Evidence((case - (case > place))[kept], kind[kept], weight[kept], np.delete(floor, place))
        return RankedEvidence(evidence, self.kinds, np.delete(self.priority, place))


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
    def by_priority(self) -> bool:
        return self.parameters.by_priority

    @property
    def flags_strong(self) -> bool:
        """Whether it flags the cases with a strong deviation, since nobody has set a share or a number."""
        return self.parameters.flags_strong and not self.run.threshold.setting

    def count_strong(self) -> int:
        return int((self.scores()["priority"] >= STRONG).sum())

    @property
    def ranked_by(self) -> str:
        """Return the key, among `scores`, of those that rank the cases."""
        return self.parameters.ranked_by

    @property
    def ranked_field(self) -> str:
        """Return the field of `CaseScore` that falls as the rank rises."""
        return "priority" if self.by_priority else "score"

    @property
    def order_in_words(self) -> str:
        return "highest priority first" if self.by_priority else "most unusual first"

    @property
    def has_priority(self) -> bool:
        """Whether it was computed, as it now is wherever the context detector runs."""
        return bool(self.summary.priority_edges)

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
        """Return the positions, by rank.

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

    def priority_model(self) -> PriorityModel | None:
        """Return what is usual for similar patients. It holds values of attributes, shared or not."""
        return PriorityModel.from_arrays(self._load("priority")) if self._has("priority") else None

    def attributes_used(self) -> list[str]:
        """Return the case attributes that can tell similar patients, shared or not."""
        return json.loads(self._load("attributes")["names"].tobytes()) if self._has("attributes") else []

    def replace_models(self, model: Model | None, priority: PriorityModel | None) -> None:
        self._delete("model", "priority", "attributes")
        if priority:
            self.save_all({"attributes": {"names": _as_bytes(list(priority.features.attributes))}})
        self.save_all({name: it.as_arrays() for name, it in (("model", model), ("priority", priority)) if it})

    def evidence(self) -> RankedEvidence:
        """Return that of a run which ranks by priority."""
        stored = self._load("evidence")
        case, kind = (stored[name].astype(np.int64) for name in ("case", "kind"))
        evidence = Evidence(case, kind, stored["weight"], stored["floor"])
        kinds = [DeviationKind(*it) for it in json.loads(stored["kinds"].tobytes())]
        return RankedEvidence(evidence, kinds, stored["priority"])

    def save_evidence(self, ranked: RankedEvidence) -> None:
        """Store it, with only the kinds that some case has."""
        case, kind, weight, floor = ranked.evidence
        used, kind = np.unique(kind, return_inverse=True)
        arrays: Arrays = {
            "case": case.astype(np.int32),
            "kind": kind.astype(np.int32),
            "weight": weight,
            "floor": floor,
            "kinds": _as_bytes([ranked.kinds[it] for it in used]),
            "priority": ranked.priority,
        }
        self._delete("evidence")
        self.save_all({"evidence": arrays})

    def recording_errors(self) -> tuple[RecordingErrors, list[str]]:
        """Return those of a run that has a priority, and the names that their activities stand for."""
        stored = self._load("errors")
        return RecordingErrors(*stored["rows"].astype(np.int64)), json.loads(stored["names"].tobytes())

    def save_recording_errors(self, errors: RecordingErrors, names: Sequence[str]) -> None:
        """Store them, with only the names that they use."""
        used = np.union1d(errors.activity, errors.other)
        errors = errors._replace(
            activity=used.searchsorted(errors.activity), other=used.searchsorted(errors.other)
        )
        arrays: Arrays = {"rows": np.array(errors, np.int32), "names": _as_bytes([names[it] for it in used])}
        self._delete("errors")
        self.save_all({"errors": arrays})

    def categories(self, *, flagged: bool) -> NDArray[np.uint8]:
        """Return the number of the category that each case has while it is flagged, or while it is not."""
        return self._load("categories")["flagged" if flagged else "unflagged"]

    def save_categories(self, flagged: NDArray[np.uint8], unflagged: NDArray[np.uint8]) -> None:
        self.save_all({"categories": {"flagged": flagged, "unflagged": unflagged}})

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
        by_position += ["categories"] if self.by_priority else []
        kept = {
            name: {key: np.delete(array, position, -1) for key, array in self._load(name).items()}
            for name in by_position
        }
        ranking = self._load("ranking")["position"]
        if self.by_priority:
            self.save_evidence(self.evidence().without(int(np.argmax(ranking == position))))
        if self.has_priority:
            errors, names = self.recording_errors()
            errors = RecordingErrors(*np.array(errors)[:, errors.case != position])
            self.save_recording_errors(errors._replace(case=errors.case - (errors.case > position)), names)
        ranking = ranking[ranking != position]
        ranking -= ranking > position
        self._delete(*by_position, "ranking", "usual", "pool", "deviations")
        self.save_all(kept | {"ranking": {"position": ranking}})
        sweep = self.sweep() if self.has_similarity else None
        self.save_summary(AnomalySummary.of(self.method, kept["scores"], sweep, self.summary.left_out))
