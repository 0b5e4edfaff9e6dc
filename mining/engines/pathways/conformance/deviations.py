"""Describes each case's deviations from a pathway and its time limits, and ranks them over the log."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mining.engines import words
from mining.engines.criteria.cases import LogCases, is_among
from mining.engines.criteria.waits import NEVER, measure_waits
from mining.engines.logs.elapsed_times import Times
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.grouping import Flags, Ints
from mining.engines.pathways.model import START, TimeLimit

Kind = Literal["skipped", "extra", "moved", "wrong branch", "late"]


class Deviation(NamedTuple):
    """One way to depart from the pathway. It is equal for every case that departs in this way."""

    kind: Kind
    activity: str
    other: str = ""  # What came before it; for a wrong branch, what followed; for a late step, the limit.
    same_day: bool = False  # Whether a date leaves it unknown that `other` came before.

    def __str__(self) -> str:
        place = (
            f"{'on the day of' if self.same_day else 'after'} {self.other}" if self.other else "at the start"
        )
        return {
            "skipped": f"Skipped {self.activity}",
            "extra": f"Extra {self.activity} {place}",
            "moved": f"{self.activity} out of order, {place}",
            "wrong branch": f"Wrong branch for the result of {self.activity}: went on to {self.other}",
            "late": f"Late {self.activity}: due {self.other}",
        }[self.kind]


class Occurrence(NamedTuple):
    """A deviation at one place in one case."""

    deviation: Deviation
    case: int
    event: int = -1  # The extra, moved or late event, or the one whose result was not followed.
    detail: str = ""
    step: int = -1  # The node skipped or moved.
    after_event: int = -1  # The matched event that an extra or moved one follows.
    guard: tuple[int, int] | None = None  # (transition, place among its sources)

    def __str__(self) -> str:
        return f"{self.deviation} ({self.detail})" if self.detail else str(self.deviation)


@dataclass(frozen=True)
class Ranked:
    """A deviation with all its occurrences, and the positions of their cases."""

    deviation: Deviation
    occurrences: list[Occurrence]
    cases: list[int]


def deviations(alignments: Alignments) -> dict[int, list[Occurrence]]:
    """Return the deviations of each case that has any, by its position."""
    found = {case: _departures(alignments, case) for case in np.flatnonzero(~alignments.fits).tolist()}
    for limit in alignments.pathway.limits:
        late = Deviation("late", limit.activity, limit.terms)
        events, took, is_late = delays(alignments.log, limit)
        for place in np.flatnonzero(is_late).tolist():
            case, detail = (
                int(alignments.log.case_of_event[events[place]]),
                f"took {words.duration(took.at(place))}",
            )
            found.setdefault(case, []).append(Occurrence(late, case, int(events[place]), detail))
    return found


def ranked(found: dict[int, list[Occurrence]]) -> list[Ranked]:
    """Group the occurrences by deviation, with the deviation of the most cases first."""
    alike = defaultdict(list)
    for occurrences in found.values():
        for occurrence in occurrences:
            alike[occurrence.deviation].append(occurrence)
    ranking = [Ranked(deviation, each, sorted({o.case for o in each})) for deviation, each in alike.items()]
    return sorted(ranking, key=lambda row: (-len(row.cases), row.deviation))


def delays(log: EventLog, limit: TimeLimit) -> tuple[Ints, Times, Flags]:
    """Return each event that answers the limit, its delay since the first that awaited it, and if it is late.

    A step that never came is not late: if the pathway requires it, the alignment reports it as skipped.
    Nor is one whose dates leave that open, or one of a log with order alone.
    """
    cases = LogCases(log, "UTC")
    waits = measure_waits(cases.events([limit.after]), cases.events([limit.activity]), "each")
    steps = np.flatnonzero(is_among(log.activity, [limit.activity]))
    came = (waits.ends != NEVER) & log.has_times
    took = Times(waits.times[came].astype(np.int64), waits.in_days[came])
    return steps[waits.ends[came]], took, waits.shortest[came] > limit.within


def _departures(alignments: Alignments, case: int) -> list[Occurrence]:
    log, pathway = alignments.log, alignments.pathway
    part = slice(alignments.offsets[case], alignments.offsets[case + 1])
    found: list[tuple[int, Occurrence]] = []  # With the event that each comes at, for sorting.
    matched: list[tuple[int, int]] = []
    for number, event in zip(alignments.move[part].tolist(), alignments.event[part].tolist(), strict=True):
        move = alignments.moves[number]
        place = matched[-1][1] if matched else -1
        for guard in move.broken:
            found.append((place, _wrong_branch(alignments, case, guard, move.node, matched)))
        if event >= 0:
            matched.append((move.node, event))
        elif move.node >= 0:
            found.append(
                (place, Occurrence(Deviation("skipped", pathway.name(move.node)), case, step=move.node))
            )

    skipped = defaultdict(list)
    for entry in found:
        if entry[1].deviation.kind == "skipped":
            skipped[entry[1].deviation.activity].append(entry)
    first, end = log.offsets[case : case + 2].tolist()
    starts, ends = log.start[first:end].tolist(), log.finish[first:end].tolist()
    finished = sorted((event for _, event in matched), key=lambda event: ends[event - first])
    finishes = [ends[event - first] for event in finished]
    for event in sorted(set(range(first, end)).difference(finished)):
        earlier = bisect_right(finishes, starts[event - first])
        after = finished[earlier - 1] if earlier else -1
        activity, step = log.activity[event], -1
        if skipped[activity]:  # It was given, so calling it skipped would mislead.
            found.remove(entry := skipped[activity].pop(0))
            step = entry[1].step
        other, same_day = log.activity[after] if earlier else "", False
        if earlier and log.has_dates and log.date_finishes[after] != log.date_starts[event]:
            same_day = bool(log.finish_days[after] == log.start_days[event])
        deviation = Deviation("moved" if step >= 0 else "extra", activity, other, same_day)
        found.append((event, Occurrence(deviation, case, event, step=step, after_event=after)))
    return [occurrence for _, occurrence in sorted(found, key=lambda entry: entry[0])]


def _wrong_branch(
    alignments: Alignments, case: int, broken: tuple[int, int], taken: int, matched: list[tuple[int, int]]
) -> Occurrence:
    pathway, log = alignments.pathway, alignments.log
    transition = pathway.transitions[broken[0]]
    source, guard = transition.sources[broken[1]]
    deciding = pathway.steps_behind([source])
    node, event = next((pair for pair in reversed(matched) if pair[0] in deciding), (START, -1))
    ahead = pathway.steps_ahead(transition.targets)
    went = pathway.names([taken] if taken in ahead and len(transition.targets) == 1 else ahead)
    detail = f"result {log.result[event] or 'missing'}, but that branch is for {guard}"
    return Occurrence(Deviation("wrong branch", pathway.name(node), went), case, event, detail, guard=broken)
