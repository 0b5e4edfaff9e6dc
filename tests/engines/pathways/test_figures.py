"""Every figure of a map and of a time limit, recounted from the events by code of its own."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest
from lxml import etree

from benchmarks.random_pathways import corrupted, random_pathway
from benchmarks.suites.comparisons import finds_a_difference, noisy_log, with_repeats
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.conformance import limits
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.deviations import deviations
from mining.engines.pathways.conformance.in_care import still_in_care
from mining.engines.pathways.conformance.step_times import FIRST, step_times
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.drawing.heat import heat_marks
from mining.engines.pathways.drawing.svg import Marks, arrow_words, layout, to_svg
from mining.engines.pathways.model import END, START, TimeLimit
from mining.engines.pathways.simulation import simulate
from mining.engines.time_units import DAY, HOUR, MINUTE
from tests.engines.pathways.reference import log_of, pathway_of

PROTOCOL = pathway_of(
    "start > triage; triage > lactate drug; lactate=low drug > ward; lactate=high drug > icu;"
    "icu > ward; ward > home; home > end"
)


def ended(event):
    return event.end or event.start


def steps_beyond(pathway, nodes, *, ahead):
    """The activities next to these nodes, through junctions. "" is the start or the end."""
    found, waiting = set(), list(nodes)
    for node in waiting:
        if node <= END or pathway.nodes[node].activity:
            found.add(pathway.nodes[node].activity)
            continue
        for each in pathway.transitions:
            near, far = (each.source_nodes, each.targets)[:: 1 if ahead else -1]
            waiting += [other for other in far if node in near and other not in waiting]
    return found


def said(pathway, case):
    return [str(each) for each in deviations(align(pathway, log_of(case))).get(0, [])]


@pytest.fixture(scope="module", params=range(10))
def noisy(request):
    """Cases 0 to 9 are clean. The others have skips, swaps, wrong results, extra events and repeats."""
    seed = request.param
    pathway = random_pathway(seed, 9, durations=seed % 2 == 0)
    clean, log = simulate(pathway, 10, seed), corrupted(corrupted(simulate(pathway, 50, seed), seed), 99)
    log = with_repeats(log, np.arange(50) % 2 == 0, pathway.activities, seed)
    cases = [each.events(case) for each in (clean, log) for case in range(each.case_count)]
    usage = Usage(align(pathway, EventLog.of({str(place): events for place, events in enumerate(cases)})))
    return pathway, cases, usage, diagram_of(pathway, compact=seed < 5)


def test_a_step_has_the_patients_and_times_of_its_recorded_events(noisy):
    pathway, cases, usage, _ = noisy
    for step in pathway.steps:
        own = ((case, [e for e in it if e.activity == pathway.name(step)]) for case, it in enumerate(cases))
        firsts, counted = {case: events[0] for case, events in own if events}, usage.at_step(step)
        assert counted.patients.tolist() == list(firsts)
        assert counted.elapsed.values.tolist() == [
            e.start - cases[case][0].start for case, e in firsts.items()
        ]
        assert counted.durations.values.tolist() == [ended(e) - e.start for e in firsts.values()]
        before = steps_beyond(pathway, pathway.adjacent(step, backwards=True), ahead=False)
        for case, wait in zip(counted.waits.cases, counted.waits.values, strict=True):
            assert firsts[case].start - wait in [ended(e) for e in cases[case] if e.activity in before]
        assert min([*counted.joining, *counted.leaving, 10]) >= 10


def test_an_arrow_has_only_patients_whose_events_went_that_way(noisy):
    pathway, cases, usage, diagram = noisy
    for arrow in diagram.arrows:
        transitions = [pathway.transitions[index] for index in arrow.transitions]
        behind = [arrow.tail] if arrow.tail < len(pathway.nodes) else transitions[0].source_nodes
        ahead = (
            [arrow.head] if arrow.head < len(pathway.nodes) else [n for t in transitions for n in t.targets]
        )
        if arrow.tail >= len(pathway.nodes):
            behind = [node for each in transitions for node in each.source_nodes]
        tails, heads = steps_beyond(pathway, behind, ahead=False), steps_beyond(pathway, ahead, ahead=True)
        guard = transitions[0].sources[0].guard if arrow.guard else None
        for case in usage.along(arrow).patients:
            events = cases[case]
            left = [ended(e) for e in events if e.activity in tails and (not guard or guard.admits(e.result))]
            came = [e.start for e in events if e.activity in heads]
            assert min(left + [-np.inf] * ("" in tails)) <= max(came + [np.inf] * ("" in heads))
        for case in usage.along(arrow).ending:
            assert max(ended(e) for e in cases[case] if e.activity in tails) >= cases[case][-1].start


def test_what_enters_a_step_or_a_junction_leaves_it(noisy):
    _, _, usage, diagram = noisy
    for node, shape in enumerate(diagram.shapes):
        entering, leaving = (
            Counter(
                case for it in diagram.arrows if getattr(it, end) == node for case in usage.along(it).cases
            )
            for end in ("head", "tail")
        )
        if shape.kind == "step":
            step = usage.at_step(node)
            assert entering + Counter(step.joining) == Counter(step.cases) == leaving + Counter(step.leaving)
        elif shape.kind == "junction":
            assert entering == leaving


def test_with_skips_and_repeats_an_arrow_has_everyone_who_first_had_its_two_steps_in_a_row():
    pathway, random = pathway_of("start > a; a > b; b > c; c > d; d > e; e > end"), Random(1)
    firsts = [[name for name in "abcde" if random.random() < 0.7] or ["a"] for _ in range(100)]
    cases = [
        [each for n, name in enumerate(it) for each in (name, random.choice([*it[: n + 1], "x"]))]
        for it in firsts
    ]
    usage, names = Usage(align(pathway, log_of(*map(" ".join, cases)))), ["start", "end", *"abcde"]
    for arrow in diagram_of(pathway).arrows:
        pair = names[arrow.tail], names[arrow.head]
        expected = [case for case, it in enumerate(firsts) if pair in pairwise(["start", *it, "end"])]
        assert usage.along(arrow).patients.tolist() == expected


def test_an_arrow_counts_those_who_took_it_off_their_cheapest_route():
    pathway = pathway_of("start > a; a > end; a > b; b > c; c > d; d > e; e > f; f > end")
    usage, names = Usage(align(pathway, log_of("a b", "e f a b"))), ["start", "end", *"abcdef"]
    taken = {names[it.tail] + names[it.head]: len(usage.along(it).cases) for it in diagram_of(pathway).arrows}
    assert {name: count for name, count in taken.items() if count} == {"starta": 1, "ab": 2, "ef": 1}
    to_icu = Usage(align(PROTOCOL, log_of("triage lactate=low drug icu ward home")))
    assert [len(to_icu.at_step(6).joining), len(to_icu.at_step(6).leaving)] == [1, 0]


def test_an_arrow_counts_those_who_had_later_steps_between_its_two():
    pathway = pathway_of("start > a; a > b; b > c; c > d; d > end")
    usage = Usage(align(pathway, log_of("a c d b")))
    assert [len(usage.along(it).cases) for it in diagram_of(pathway).arrows] == [1, 1, 0, 1, 0]


def test_the_picture_says_who_joins_who_leaves_and_whose_record_ends():
    pathway = pathway_of("start > clinic; clinic > end; clinic > scan; scan > surgery; surgery > end")
    log = log_of("clinic", "clinic other", "clinic clinic", "surgery clinic", "scan surgery", "clinic scan")
    diagram = diagram_of(pathway)
    marks = heat_marks(Usage(align(pathway, log)), diagram, "patients")
    arrows = {(it.tail, it.head): marks.arrows[index] for index, it in enumerate(diagram.arrows)}
    assert (marks.steps[3].caption, marks.steps[3].note) == ("2 (33.3%)", "1 joins, 1 leaves")
    assert (arrows[2, END].caption, arrows[2, END].note, arrows[START, 2].caption) == ("4", "2 end here", "4")


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("Prescription: Furosemide", ["Prescription:", "Furosemide"]),
        (
            "Percutaneous coronary intervention with placement of stents",
            ["Percutaneous coronary", "intervention with", "placement of stents"],
        ),
    ],
)
def test_a_name_is_wrapped_narrowly_unless_that_would_cut_it(name, lines):
    pathway = pathway_of("start > a; a > end")
    pathway = replace(pathway, nodes=(*pathway.nodes[:2], replace(pathway.nodes[2], activity=name)))
    picture = etree.fromstring(to_svg(pathway, layout(pathway), Marks()))
    assert picture.xpath("//*[@data-part='step-2']/*[local-name()='text']/text()") == lines


def test_a_step_that_shares_its_activity_counts_nobody_whom_its_title_would_belie():
    pathway = pathway_of("start > a; a > test1; test1 > ward; ward > test2; test2 > z; z > end")
    usage = Usage(align(pathway, log_of("a test ward test z", "a test test z")))
    assert (pathway.title(5), usage.at_step(5).patients.tolist()) == ("test (after ward)", [0])
    optional = pathway_of("start > a; a > test1; a > ward; test1 > ward; ward > test2; test2 > z; z > end")
    assert Usage(align(optional, log_of("a test z"))).at_step(3).patients.tolist() == [0]
    assert said(pathway, "a test ward z") == ["Skipped test once, but had it at another time"]


def test_a_skipped_choice_names_every_step_that_would_have_done():
    ends = "start > a; a > home; a > ward; a > death; home > end; ward > end; death > end"
    pathway = pathway_of(f"{ends}; home > back; back > end; a > scan; scan > home")
    assert said(pathway, "a") == ["Had none of death, home, ward"]
    assert said(pathway, "a back") == ["Skipped home"]
    assert said(pathway_of("start > a; a > b; a > c; b > z; c > z; z > end"), "a z") == [
        "Had neither b nor c"
    ]


@pytest.mark.parametrize("pathway", [PROTOCOL, pathway_of("start > triage; triage > lactate; lactate > end")])
def test_of_equally_good_events_the_earliest_is_matched(pathway):
    alignments = align(pathway, log_of("triage lactate=low lactate=low drug lactate=low ward ward home"))
    assert [bool(it) for it in alignments.node_of_event[1:5] == 3] == [True, False, False, False]
    assert alignments.node_of_event[6] == -1


def test_of_equally_cheap_alignments_of_a_sequence_the_one_with_the_earliest_events_is_taken():
    def best(case, steps):
        """The cost, and which events are left out."""
        if not case:
            return len(steps), ()
        ways = [(1, (True,), best(case[1:], steps))]
        ways += [
            (at, (False,), best(case[1:], steps[at + 1 :])) for at, it in enumerate(steps) if it == case[0]
        ]
        return min((price + cost, first + rest) for price, first, (cost, rest) in ways)

    random, pathway = Random(0), pathway_of("start > a; a > b; b > c; c > d; d > e; e > end")
    cases = [random.choices("abcde", k=random.randint(1, 6)) for _ in range(200)]
    left_out = align(pathway, log_of(*map(" ".join, cases))).node_of_event < 0
    assert left_out.tolist() == [it for case in cases for it in best(case, "abcde")[1]]


@pytest.mark.parametrize(
    ("case", "is_wrong"),
    [
        ("triage lactate=high drug ward home", True),
        ("triage lactate=high drug ward lactate=low ward home", True),
        ("triage lactate=low lactate=high drug ward home", True),
        ("lactate=high triage drug ward lactate=low home", True),
        ("triage lactate=high lactate=low drug ward home", False),
        ("triage lactate=low drug ward lactate=high home", False),
        ("triage lactate=high icu drug ward home", False),
        ("triage lactate=high drug home", False),
    ],
)
def test_a_guard_is_judged_on_the_result_known_when_the_patient_went_on(case, is_wrong):
    wrong = (
        "Wrong branch for the result of lactate: went on to ward (result high, but that branch is for low)"
    )
    assert [text for text in said(PROTOCOL, case) if "Wrong" in text] == [wrong] * is_wrong
    to_ward = next(it for it in diagram_of(PROTOCOL).arrows if "low" in it.guard)
    went = Usage(align(PROTOCOL, log_of(case))).along(to_ward).patients
    assert len(went) == ("lactate=low drug ward" in case and not is_wrong)


def test_an_arrow_has_a_short_title_that_holds_for_all_who_take_it():
    pathway = pathway_of("start > a; a > b c d; b c d > e; b c d > f; e > end; f > end")
    titles = {arrow_words(pathway, arrow) for arrow in diagram_of(pathway).arrows}
    assert {"a → b or a step beside it", "c → e or f", "b or a step beside it → f"} <= titles


def test_a_limit_counts_the_early_as_in_time_and_those_who_never_had_it_as_missed():
    random, limit = Random(2), TimeLimit("triage", "lactate", 3 * MINUTE)
    cases = [random.choices(["triage", "lactate", "x", "x", "x"], k=9) for _ in range(200)]
    cases = [it for it in cases if it.count("triage") < 2]

    def by_stopwatch(case):
        if "triage" not in case:
            return limits.NOT_DUE
        if "lactate" not in case:
            return limits.NEVER_CAME
        return limits.LATE if case.index("lactate") - case.index("triage") > 3 else limits.IN_TIME

    judged = limits.delays(PROTOCOL, log_of(*map(" ".join, cases)), limit).by_case(len(cases))
    assert judged.tolist() == list(map(by_stopwatch, cases)) and len(set(judged)) == 4


def test_a_limit_does_not_fall_due_on_a_branch_that_a_result_closed():
    log = log_of("triage lactate=low drug ward", "triage lactate=high drug ward", "triage drug")
    judged = limits.delays(PROTOCOL, log, TimeLimit("triage", "icu", HOUR)).by_case(3)
    assert judged.tolist() == [limits.NOT_DUE, limits.NEVER_CAME, limits.NEVER_CAME]


def test_the_remaining_steps_of_a_patient_still_in_care_are_not_skipped():
    def stay(day, *names):
        return [Event(name, day * DAY + "abc".index(name) * DAY) for name in names]

    cases = [*(stay(day, *"abc") for day in range(60)), stay(3, *"ab"), stay(60, *"ab"), stay(60, "b")]
    log = EventLog.of({str(place): events for place, events in enumerate(cases)})
    pathway = pathway_of("start > a; a > b; b > c; c > end")
    alignments = align(pathway, log)
    alignments = alignments.so_far(still_in_care(alignments, 61 * DAY))
    found = {case: list(map(str, each)) for case, each in deviations(alignments).items()}
    assert found == {60: ["Skipped c"], 62: ["Skipped a"]}
    limited = replace(pathway, limits=(limit := TimeLimit("b", "c", 2 * DAY),))
    judged = limits.delays(limited, log, limit, alignments.in_care, 61 * DAY).by_case(63)
    assert judged[60:].tolist() == [limits.NEVER_CAME, limits.NOT_DUE, limits.NOT_DUE]


def test_a_wait_that_more_repeats_would_shorten_is_not_compared():
    pathway = pathway_of("start > a; a > test; test > test; test > z; z > end")
    times = step_times(Usage(align(pathway, log_of("a test z", "a test test z"))))
    assert set(times) == {(3, "elapsed"), (3, "wait"), (4, "elapsed")}


def test_a_repeated_test_with_several_steps_is_timed_to_its_first():
    pathway = pathway_of("start > a; a > test1; test1 > ward; ward > test2; test2 > end")
    early, late = (step for step in pathway.steps if pathway.name(step) == "test")
    once = ("a test ward test", "a ward test")
    assert (late, "elapsed") in step_times(Usage(align(pathway, log_of(*once))))
    log = log_of(*once, "a test ward test test")
    times = step_times(Usage(align(pathway, log)))
    assert {(late, "elapsed"), (late, "wait")}.isdisjoint(times)
    firsts = [
        next(it.start for it in events if it.activity == "test") - events[0].start
        for events in map(log.events, range(3))
    ]
    assert times[early, FIRST].shortest[times[early, FIRST].grade - 1].tolist() == firsts


@pytest.mark.parametrize("repeats", [False, True])
def test_like_groups_are_seldom_found_to_differ(repeats):
    logs = [noisy_log(seed, 80) for seed in range(2)]
    assert sum(finds_a_difference(*logs[seed % 2], seed, repeats) for seed in range(20)) <= 1
