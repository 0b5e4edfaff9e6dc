"""A case beside the nearest normal one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from careweb.accounts.models import Member
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import normal_cases
from mining.cases.long_cases import frequent_activities
from mining.cases.services import cases
from mining.cases.services.cases import ShownEvent
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import events_of
from mining.engines.anomaly.paper.alignment import align
from mining.engines.logs.event_log import Event
from mining.engines.time_units import DAY
from mining.models.anomaly import CaseScore
from mining.models.datasets import Trace
from mining.models.studies import Run

# A step counts as differently timed when one case reached it in under half the other's time.
TIMING_COST = 0.5
MAX_NAMED = 5
MAX_ALIGNED = 2_000  # Events of a case. Time and memory grow with the product of the two.


class AlignedStep(NamedTuple):
    """One step of the alignment of two cases."""

    own: ShownEvent | None
    other: ShownEvent | None
    difference: str  # Empty where the two agree.


@dataclass(frozen=True)
class Comparison:
    """A case aligned with its nearest normal one."""

    other: Trace
    similarity: float
    rows: list[AlignedStep]
    frequent: list[str]  # The activities of which only the first events were aligned.

    @property
    def differing(self) -> set[int]:
        """The case's own events that the other does not match."""
        return {row.own.index for row in self.rows if row.own and row.difference}

    @property
    def surplus(self) -> list[tuple[str, int]]:
        """The activities that it has most in excess of the other, and by how many."""
        return (self._counts("own") - self._counts("other")).most_common(MAX_NAMED)

    @property
    def lacking(self) -> list[tuple[str, int]]:
        return (self._counts("other") - self._counts("own")).most_common(MAX_NAMED)

    @property
    def mistimed(self) -> list[AlignedStep]:
        def gap(row: AlignedStep) -> int:
            assert row.own and row.other
            return abs(row.own.elapsed - row.other.elapsed)

        return sorted((row for row in self.rows if row.difference in ("Later", "Earlier")), key=gap)[:-4:-1]

    def _counts(self, side: str) -> Counter[str]:
        return Counter(event.activity for row in self.rows if (event := getattr(row, side)))


def with_nearest_normal(member: Member, run: Run, score: CaseScore) -> Comparison | None:
    position = normal_cases.most_like(run, score)
    if position is None:
        return None
    vocabulary = run.version.vocabulary
    other = traces_at(run.version, [position]).select_related("case").get()
    own_events, other_events = events_of(score.trace, vocabulary), events_of(other, vocabulary)
    both = own_events, other_events
    crowded = (frequent_activities([it.activity for it in each]) for each in both)
    frequent = sorted(set().union(*crowded)) if max(map(len, both)) > MAX_ALIGNED else []
    own_steps, other_steps = (_with_firsts_of(frequent, events) for events in both)
    chosen = AnomalyResults(run).parameters
    steps, similarity = align(own_steps, other_steps, chosen.measure, chosen.resolution, vocabulary.timezone)
    own = _shown(member, run, own_events, (step.a for step in steps))
    theirs = _shown(member, run, other_events, (step.b for step in steps))
    rows = [
        AlignedStep(a, b, _difference(a, b, step.cost)) for a, b, step in zip(own, theirs, steps, strict=True)
    ]
    return Comparison(other, similarity, rows, frequent)


def _with_firsts_of(activities: Sequence[str], events: Sequence[Event]) -> list[Event]:
    first = {event.activity: event for event in reversed(events)}
    once = set(activities)
    return [event for event in events if event.activity not in once or event is first[event.activity]]


def _shown(
    member: Member, run: Run, events: Sequence[Event], aligned: Iterable[Event | None]
) -> list[ShownEvent | None]:
    """Return the aligned events as the member may see them.

    A coarse resolution can reorder events, so they are matched by value; equal ones take turns.
    """
    waiting: dict[Event, list[ShownEvent]] = {}
    for event, shown in zip(events, cases.shown_events(member, events, run.version), strict=True):
        waiting.setdefault(event, []).append(shown)
    return [waiting[event].pop(0) if event else None for event in aligned]


def _difference(own: ShownEvent | None, other: ShownEvent | None, cost: float) -> str:
    if not (own and other):
        return "Extra" if own else "Missing"
    if own.activity != other.activity:
        return "Instead"
    is_known = not (own.date_only or other.date_only) or abs(own.elapsed - other.elapsed) >= DAY
    if cost > TIMING_COST and is_known:
        return "Later" if own.elapsed > other.elapsed else "Earlier"
    return ""
