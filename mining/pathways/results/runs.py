"""What pathway and conformance runs store: their maps, and who is in each group that they can compare."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs.elapsed_times import Times
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.alignment import EFFORT
from mining.engines.pathways.conformance.comparison import Bits, packed
from mining.engines.pathways.conformance.deviations import Ranked
from mining.engines.pathways.conformance.limits import LATE, NEVER_CAME, Delays
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.grouping import Flags, Ints, RowGroups
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.traces import patients_by_activity
from mining.models.studies import Run
from mining.pathways.results.maps import Map, stored_pathway
from mining.pathways.results.summaries import ConformanceSummary, MapSummary, PathwaySummary
from mining.studies.results import Results, Stored

MapSummaryT = TypeVar("MapSummaryT", bound=MapSummary)

MAX_ACTIVITIES = 50
MAX_DEVIATIONS = 10
CHECKED_PATHWAY = f"pathway {FULL_DETAIL}"  # The array with a conformance run's own copy.
_FROM_EVENTS = "from events"  # An empty result, which runs of release 0.1.0 lack.


class LimitOutcomes(NamedTuple):
    """How each case kept one time limit."""

    outcome: NDArray[np.uint8]
    first: NDArray[np.float64]  # Its first delay, or NaN if it has none of the commoner precision.
    late: Times  # Its first late one.


class MapResults(Results[MapSummaryT]):
    """What both kinds of run store."""

    @property
    def effort(self) -> int:
        return int(self.run.parameters.get("effort", EFFORT))

    def map(self, detail: object = None) -> Map:
        """Return the map at this detail or, if the run has none such, the one that it opens with."""
        coverages = {level.detail: level.coverage for level in self.summary.levels}
        found = next((it for it in (FULL_DETAIL, *coverages) if str(it) == str(detail)), self.summary.opening)
        return Map(self.run, found, coverages.get(found), self.summary.variants)

    def in_care(self) -> Flags:
        """Mark the patients whose remaining steps were not yet due."""
        return np.zeros(self.run.version.case_count, bool)

    def limits(self) -> list[LimitOutcomes]:
        return []

    def replace(self, stored: Stored) -> None:
        self._delete(*stored)
        self.save_all(stored)

    def in_later_half(self) -> Flags:
        return self._load("periods")["later"]

    def activity_members(self) -> dict[str, Bits]:
        """Return who had each of the commonest activities. A map may leave some of them out."""
        stored = self._load("activities")
        return dict(zip(stored["names"].tolist(), stored["bits"], strict=True))

    def comparable_deviations(self) -> dict[int, str]:
        """Return the texts of those whose patients are stored, by their places in the ranking."""
        ranked = self.summary.deviations
        return {place: ranked[place].text for place in _comparable([row.kind for row in ranked])}

    def with_deviation(self, place: int) -> Flags:
        bits = self._load("deviations")[str(place)]
        return np.unpackbits(bits, count=self.run.version.case_count).astype(bool)


class PathwayResults(MapResults[PathwaySummary]):
    summary_class = PathwaySummary

    def map(self, detail: object = None) -> Map:
        if str(detail) == str(FULL_DETAIL) and self.summary.full_steps is None:
            raise Refusal("This run has no full pathway. Run it again, with every level of detail.")
        return super().map(detail)


class ConformanceResults(MapResults[ConformanceSummary]):
    summary_class = ConformanceSummary
    inputs = (CHECKED_PATHWAY,)

    @property
    def version_number(self) -> int:
        return int(self.run.parameters["version"])

    def checked_pathway(self) -> Pathway | None:
        """Return the run's own copy, which outlives the hospital's. A run that never finished has none."""
        return stored_pathway(self.run, FULL_DETAIL) if self._has(CHECKED_PATHWAY) else None

    def in_care(self) -> Flags:
        return self._load("in care")["cases"]

    def limits(self) -> list[LimitOutcomes]:
        stored = (self._load(f"limit {place}") for place in range(len(self.summary.limits)))
        return [LimitOutcomes(it["outcome"], it["first"], Times(it["late"], it["in_days"])) for it in stored]


def map_results(run: Run) -> PathwayResults | ConformanceResults:
    return ConformanceResults(run) if run.study.kind == "conformance" else PathwayResults(run)


def with_old_figures() -> QuerySet[Run]:
    """Return the finished runs whose figures were read off alignments, and not counted from events."""
    runs = Run.objects.filter(study__kind__in=["pathway", "conformance"], job__state="done")
    return runs.exclude(arrays__name=_FROM_EVENTS)


def group_arrays(log: EventLog) -> Stored:
    """Pack which half of the period each case began in, and who had each of the commonest activities."""
    starts = log.start[log.offsets[:-1]]
    cases = RowGroups(log.activity.codes.astype(np.int64)).split(log.case_of_event)
    patients = patients_by_activity(log)
    commonest = sorted(cases, key=lambda code: -patients[code])[:MAX_ACTIVITIES]
    bits = np.array([packed(cases[code], log.case_count) for code in commonest])
    return {
        _FROM_EVENTS: b"",
        "periods": {"later": starts >= np.partition(starts, len(starts) // 2)[len(starts) // 2]},
        "activities": {"names": np.array([log.activity.names[code] for code in commonest]), "bits": bits},
    }


def variant_arrays(members: Sequence[Ints], patients: int) -> Stored:
    return {"variants": {f"variant-{place}": packed(cases, patients) for place, cases in enumerate(members)}}


def deviation_arrays(ranking: Sequence[Ranked], patients: int) -> Stored:
    places = _comparable([row.deviation.kind for row in ranking])
    return {"deviations": {str(place): packed(np.array(ranking[place].cases), patients) for place in places}}


def timing_arrays(limits: Sequence[Delays], in_care: Flags) -> Stored:
    stored: Stored = {"in care": {"cases": in_care}}
    for place, delays in enumerate(limits):
        first, late = np.full(len(in_care), np.nan), np.zeros(len(in_care), np.int64)
        cases, times = delays.of_patients(delays.outcomes != NEVER_CAME)
        first[cases[times.comparable]] = times.values[times.comparable]
        (cases, times), in_days = delays.of_patients(delays.outcomes == LATE), np.zeros_like(in_care)
        late[cases], in_days[cases] = times
        outcome = delays.by_case(len(in_care))
        stored[f"limit {place}"] = {"outcome": outcome, "first": first, "late": late, "in_days": in_days}
    return stored


def _comparable(kinds: Sequence[str]) -> list[int]:
    """Return the places in a ranking of the commonest deviations, and of every missed time limit."""
    return [place for place, kind in enumerate(kinds) if place < MAX_DEVIATIONS or kind == "late"]
