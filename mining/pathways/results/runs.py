"""What pathway and conformance runs store: their maps, and who is in each group that they can compare."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.alignment import EFFORT
from mining.engines.pathways.conformance.comparison import Bits
from mining.engines.pathways.conformance.deviations import Ranked
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.grouping import Flags, Ints, RowGroups
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.traces import patients_by_activity
from mining.models.studies import Run
from mining.pathways.results.maps import Map, packed, stored_pathway
from mining.pathways.results.summaries import ConformanceSummary, MapSummary, PathwaySummary
from mining.studies.results import Results, Stored

MapSummaryT = TypeVar("MapSummaryT", bound=MapSummary)

MAX_ACTIVITIES = 50
MAX_DEVIATIONS = 10
CHECKED_PATHWAY = f"pathway {FULL_DETAIL}"  # The array with a conformance run's own copy.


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


class ConformanceResults(MapResults[ConformanceSummary]):
    summary_class = ConformanceSummary
    inputs = (CHECKED_PATHWAY,)

    @property
    def version_number(self) -> int:
        return int(self.run.parameters["version"])

    def checked_pathway(self) -> Pathway | None:
        """Return the run's own copy, which outlives the hospital's. A run that never finished has none."""
        return stored_pathway(self.run, FULL_DETAIL) if self._has(CHECKED_PATHWAY) else None

    def delete_checked_pathway(self) -> None:
        self._delete(CHECKED_PATHWAY)


def map_results(run: Run) -> PathwayResults | ConformanceResults:
    return ConformanceResults(run) if run.study.kind == "conformance" else PathwayResults(run)


def group_arrays(log: EventLog) -> Stored:
    """Pack which half of the period each case began in, and who had each of the commonest activities."""
    starts = log.start[log.offsets[:-1]]
    cases = RowGroups(log.activity.codes.astype(np.int64)).split(log.case_of_event)
    patients = patients_by_activity(log)
    commonest = sorted(cases, key=lambda code: -patients[code])[:MAX_ACTIVITIES]
    bits = np.array([packed(cases[code], log.case_count) for code in commonest])
    return {
        "periods": {"later": starts >= np.partition(starts, len(starts) // 2)[len(starts) // 2]},
        "activities": {"names": np.array([log.activity.names[code] for code in commonest]), "bits": bits},
    }


def variant_arrays(members: Sequence[Ints], patients: int) -> Stored:
    return {"variants": {f"variant-{place}": packed(cases, patients) for place, cases in enumerate(members)}}


def deviation_arrays(ranking: Sequence[Ranked], patients: int) -> Stored:
    places = _comparable([row.deviation.kind for row in ranking])
    return {"deviations": {str(place): packed(np.array(ranking[place].cases), patients) for place in places}}


def _comparable(kinds: Sequence[str]) -> list[int]:
    """Return the places in a ranking of the commonest deviations, and of every missed time limit."""
    return [place for place, kind in enumerate(kinds) if place < MAX_DEVIATIONS or kind == "late"]
