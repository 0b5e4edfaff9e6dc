"""Describes each case's deviations from a pathway and its time limits, and ranks them over the log."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mining.engines import words
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.conformance.decisions import Decisions, decisions, ways_on
from mining.engines.pathways.conformance.limits import LATE, delays
from mining.engines.pathways.machine import Move
from mining.engines.pathways.model import END, START, Pathway

Kind = Literal["skipped", "extra", "moved", "wrong branch", "late"]


class Deviation(NamedTuple):
    """One way to depart from the pathway. It is equal for every case that departs in this way."""

    kind: Kind
    activity: str
    other: str = ""  # What came before it; for a wrong branch, what followed; for a late step, the limit.
    same_day: bool = False  # Whether a date leaves it unknown that `other` came before.
    had_it: bool = False  # Of a skipped step: the case has its activity, at other points of the pathway.
    no_result: bool = False  # Of a wrong branch: the test has no result to call for any branch.
    alternatives: tuple[str, ...] = ()  # Of a skipped step: the others that would have done as well.

    @property
    def activities(self) -> list[str]:
        """Return the activities that it is about. An extra event's place is no part of that."""
        return [self.activity, *([self.other] if self.kind == "wrong branch" else self.alternatives)]

    def __str__(self) -> str:
        if len(self.alternatives) == 1:
            return f"Had neither {self.activity} nor {self.alternatives[0]}"
        if self.alternatives:
            return f"Had none of {', '.join(self.activities)}"
        place = (
            f"{'on the day of' if self.same_day else 'after'} {self.other}" if self.other else "at the start"
        )
        return {
            "skipped": f"Skipped {self.activity}" + " once, but had it at another time" * self.had_it,
            "extra": f"Extra {self.activity} {place}",
            "moved": f"{self.activity} out of order, {place}",
            "wrong branch": f"No result of {self.activity} recorded: went on to {self.other}"
            if self.no_result
            else f"Wrong branch for the result of {self.activity}: went on to {self.other}",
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
    pathway, log = alignments.pathway, alignments.log
    judged, wrong = dict[tuple[int, str], str](), defaultdict(list)
    for made in decisions(alignments):
        is_plain = ~made.is_wrong & (made.known == made.test)
        for case, went_to in np.stack(
            [log.case_of_event[made.test], np.where(is_plain, made.went_to, -1)], 1
        ):
            judged[int(case), pathway.name(made.step)] = pathway.name(went_to) if went_to >= 0 else ""
        for place in np.flatnonzero(made.is_wrong).tolist():
            wrong[int(log.case_of_event[made.test[place]])].append((made, place))
    found = {
        case: _of_case(alignments, case, judged, wrong[case])
        for case in np.flatnonzero(~alignments.fits).tolist()
    }
    for limit in pathway.limits:
        late, waited = Deviation("late", limit.activity, limit.terms), delays(pathway, log, limit)
        for place in np.flatnonzero(waited.outcomes == LATE).tolist():
            case, detail = int(waited.cases[place]), f"took {words.duration(waited.times.at(place))}"
            found.setdefault(case, []).append(Occurrence(late, case, int(waited.events[place]), detail))
    return found


def ranked(found: dict[int, list[Occurrence]]) -> list[Ranked]:
    """Group the occurrences by deviation, with the deviation of the most cases first."""
    alike = defaultdict(list)
    for occurrences in found.values():
        for occurrence in occurrences:
            alike[occurrence.deviation].append(occurrence)
    ranking = [Ranked(deviation, each, sorted({o.case for o in each})) for deviation, each in alike.items()]
    return sorted(ranking, key=lambda row: (-len(row.cases), row.deviation))


def _of_case(
    alignments: Alignments, case: int, judged: dict[tuple[int, str], str], wrong: list[tuple[Decisions, int]]
) -> list[Occurrence]:
    """Describe a case. A guard that the alignment broke counts only if the events tell nothing else.

    `judged` has, by case and test, where the events say that the patient went on its first result, or "".
    """
    log, pathway = alignments.log, alignments.pathway
    part = slice(alignments.offsets[case], alignments.offsets[case + 1])
    first, end = log.offsets[case : case + 2].tolist()
    found: list[tuple[int, Occurrence]] = []  # With the event that each comes at, for sorting.
    matched: list[tuple[int, int]] = []
    names = log.activity.names
    activities = [names[code] for code in log.activity.codes[first:end].tolist()]
    broken, had = [], set(activities)
    for number, event in zip(alignments.move[part].tolist(), alignments.event[part].tolist(), strict=True):
        move = alignments.moves[number]
        if move.broken:
            broken += [(guard, len(matched)) for guard in move.broken]
        if event >= 0:
            matched.append((move.node, event))
        elif move.node >= 0:
            deviation = Deviation("skipped", name := pathway.name(move.node), had_it=name in had)
            found.append((matched[-1][1] if matched else -1, Occurrence(deviation, case, step=move.node)))
    guessed = [_broken_guard(alignments, case, guard, matched, place, had) for guard, place in broken]
    found += [entry for entry in guessed if entry[1].deviation.kind == "skipped"]

    skipped = defaultdict(list)
    for entry in found:
        skipped[entry[1].deviation.activity].append(entry)
    starts, ends = log.start[first:end].tolist(), log.finish[first:end].tolist()
    finished = sorted((event for _, event in matched), key=lambda event: ends[event - first])
    finishes = [ends[event - first] for event in finished]
    is_background = alignments.is_background[first:end].tolist()
    for event in sorted(set(range(first, end)).difference(finished)):
        if is_background[event - first]:
            continue
        earlier = bisect_right(finishes, starts[event - first])
        after = finished[earlier - 1] if earlier else -1
        activity, step = activities[event - first], -1
        if skipped[activity]:  # It was given, so calling it skipped would mislead.
            found.remove(entry := skipped[activity].pop(0))
            step = entry[1].step
        other, same_day = activities[after - first] if earlier else "", False
        if earlier and log.has_dates and log.date_finishes[after] != log.date_starts[event]:
            same_day = bool(log.finish_days[after] == log.start_days[event])
        deviation = Deviation("moved" if step >= 0 else "extra", activity, other, same_day)
        found.append((event, Occurrence(deviation, case, event, step=step, after_event=after)))

    for made, place in wrong:
        known, went_to = int(made.known[place]), int(made.went_to[place])
        ways = ways_on(pathway, made.step, log.result[known])
        # Skipping the step that the result called for is the same deviation.
        same = [it for it in found if it[1].deviation.kind == "skipped" and it[0] >= made.test[place]]
        same = [it for it in same if not ways.get(it[1].step, True)]
        if len(same) == 1 and not broken:
            found.remove(same[0])
        if guard := ways[went_to]:
            found.append((known, _wrong_branch(alignments, case, guard, (made.step, known), went_to)))
    for entry in guessed:
        kind, activity, other, *_ = entry[1].deviation
        if kind == "wrong branch" and (not found or judged.get((case, activity), other) == other):
            found.append(entry)
    route = [alignments.moves[number] for number in alignments.move[part].tolist()]
    return [_with_alternatives(pathway, route, had, it) for _, it in sorted(found, key=lambda it: it[0])]


def _with_alternatives(pathway: Pathway, route: list[Move], had: set[str], it: Occurrence) -> Occurrence:
    """Name every step of a free choice that was skipped, since the alignment took any one of them."""
    nodes = [move.node for move in route]
    if it.deviation.kind != "skipped" or it.step not in nodes:
        return it
    at, ahead = nodes.index(it.step), pathway.neighbours(it.step, ahead=True)
    then = next((node for node in nodes[at + 1 :] if node in ahead), END)
    fired = (pathway.transitions[index] for move in route[at::-1] for index in move.fired)
    taken = next((way for way in fired if it.step in way.targets), None)
    if not taken or len(taken.targets) > 1:
        return it
    ways = (pathway.transitions[index] for index in pathway.leaving[taken.source_nodes[0]])
    targets = [way.targets[0] for way in ways if way.sources == taken.sources and len(way.targets) == 1]
    choice = [node for node in targets if pathway.nodes[node].activity]
    names = sorted({pathway.name(step) for step in choice if then in pathway.neighbours(step, ahead=True)})
    if len(names) < 2 or had.intersection(names):
        return it
    return it._replace(deviation=Deviation("skipped", names[0], alternatives=tuple(names[1:])))


def _broken_guard(
    alignments: Alignments,
    case: int,
    broken: tuple[int, int],
    matched: list[tuple[int, int]],
    place: int,
    had: set[str],
) -> tuple[int, Occurrence]:
    """Describe a guard that the alignment broke before the match at this place.

    A patient who had no step of that branch did not take it, but skipped the step that the result called for.
    """
    pathway = alignments.pathway
    deciding = pathway.steps_behind([pathway.transitions[broken[0]].sources[broken[1]].node])
    node, event = next((pair for pair in reversed(matched[:place]) if pair[0] in deciding), (START, -1))
    went_to = matched[place][0] if place < len(matched) else END
    ways = ways_on(pathway, node, alignments.log.result[event])
    due = [step for step, failed in ways.items() if not failed and step > END]
    if due and went_to not in ways:
        deviation = Deviation("skipped", name := pathway.name(due[0]), had_it=name in had)
        return event, Occurrence(deviation, case, step=due[0])
    return event, _wrong_branch(alignments, case, broken, (node, event), went_to)


def _wrong_branch(
    alignments: Alignments, case: int, broken: tuple[int, int], test: tuple[int, int], went_to: int
) -> Occurrence:
    pathway, (node, event) = alignments.pathway, test
    guard = pathway.transitions[broken[0]].sources[broken[1]].guard
    result = alignments.log.result[event]
    detail = f"result {result}, but that branch is for {guard}" if result else f"that branch is for {guard}"
    deviation = Deviation("wrong branch", pathway.name(node), pathway.name(went_to), no_result=not result)
    return Occurrence(deviation, case, event, detail, guard=broken)
