"""Describes each case's deviations from a pathway and its time limits, and ranks them over the log."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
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
        match self.kind:
            case "skipped":
                return f"Skipped {self.activity}" + " once, but had it at another time" * self.had_it
            case "extra":
                return f"Extra {self.activity} {place}"
            case "moved":
                return f"{self.activity} out of order, {place}"
            case "wrong branch" if self.no_result:
                return f"No result of {self.activity} recorded: went on to {self.other}"
            case "wrong branch":
                return f"Wrong branch for the result of {self.activity}: went on to {self.other}"
            case "late":
                return f"Late {self.activity}: due {self.other}"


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
        cases, ways = log.case_of_event[made.test].tolist(), np.where(is_plain, made.went_to, -1).tolist()
        test, names = pathway.name(made.step), [*map(pathway.name, range(len(pathway.nodes))), ""]
        judged.update(((case, test), names[went_to]) for case, went_to in zip(cases, ways, strict=True))
        for place in np.flatnonzero(made.is_wrong).tolist():
            wrong[int(log.case_of_event[made.test[place]])].append((made, place))
    found: dict[int, list[Occurrence]] = {case: [] for case in np.flatnonzero(~alignments.fits).tolist()}
    for extra in _extra_events(alignments):
        found[extra.case].append(extra)
    is_broken = np.array([bool(move.broken) for move in alignments.moves], bool)[alignments.move]
    is_skipped = (alignments.node >= 0) & (alignments.event < 0)
    for case in found.keys() & {*alignments.case[is_broken | is_skipped].tolist(), *wrong}:
        found[case] = _of_case(alignments, case, found[case], judged, wrong[case])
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


def _extra_events(alignments: Alignments) -> list[Occurrence]:
    """Return the events that match no step, each placed after the match that finished last before it."""
    log, names = alignments.log, [*alignments.log.activity.names, ""]
    case, is_judged = log.case_of_event, ~alignments.fits[log.case_of_event] & ~alignments.is_background
    extra = np.flatnonzero(is_judged & (alignments.node_of_event < 0))
    matched = alignments.event[(alignments.event >= 0) & ~alignments.fits[alignments.case]]
    both = np.append(matched, extra)
    both = both[np.lexsort((np.append(log.finish[matched], log.start[extra]), case[both]))]
    is_match, after = alignments.node_of_event[both] >= 0, np.full(log.event_count, -1)
    latest = np.append(-1, both[is_match])[np.cumsum(is_match)]
    after[both] = np.where(case[latest] == case[both], latest, -1)
    after, same_day = after[extra], np.zeros(len(extra), bool)
    if log.has_dates:
        same_day = (after >= 0) & (log.date_finishes[after] != log.date_starts[extra])
        same_day &= log.finish_days[after] == log.start_days[extra]

    @cache
    def deviation(activity: int, other: int, same_day: bool) -> Deviation:
        return Deviation("extra", names[activity], names[other], same_day)

    activities = np.append(log.activity.codes, -1)
    kinds = map(deviation, activities[extra].tolist(), activities[after].tolist(), same_day.tolist())
    rows = zip(kinds, case[extra].tolist(), extra.tolist(), after.tolist(), strict=True)
    return [Occurrence(kind, own, event, after_event=earlier) for kind, own, event, earlier in rows]


def _of_case(
    alignments: Alignments,
    case: int,
    extras: list[Occurrence],
    judged: dict[tuple[int, str], str],
    wrong: list[tuple[Decisions, int]],
) -> list[Occurrence]:
    """Add a case's skipped steps and wrong branches to its extra events.

    A guard that the alignment broke counts only if the events tell nothing else.
    `judged` has, by case and test, where the events say that the patient went on its first result, or "".
    """
    log, pathway = alignments.log, alignments.pathway
    part = slice(alignments.offsets[case], alignments.offsets[case + 1])
    first, end = log.offsets[case : case + 2].tolist()
    found: list[tuple[int, Occurrence]] = []  # With the event that each comes at, for sorting.
    matched: list[tuple[int, int]] = []
    route = [alignments.moves[number] for number in alignments.move[part].tolist()]
    broken, had = [], {log.activity.names[code] for code in log.activity.codes[first:end].tolist()}
    for move, event in zip(route, alignments.event[part].tolist(), strict=True):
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
    for extra in extras:
        if skips := skipped[extra.deviation.activity]:  # It was given, so calling it skipped would mislead.
            found.remove(entry := skips.pop(0))
            extra = extra._replace(deviation=extra.deviation._replace(kind="moved"), step=entry[1].step)
        found.append((extra.event, extra))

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
    return [_with_alternatives(pathway, route, had, it) for _, it in sorted(found, key=lambda it: it[0])]


def _with_alternatives(pathway: Pathway, route: list[Move], had: set[str], it: Occurrence) -> Occurrence:
    """Name every step of a free choice that was skipped, since the alignment took any one of them."""
    if it.deviation.kind != "skipped" or it.step not in (nodes := [move.node for move in route]):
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
