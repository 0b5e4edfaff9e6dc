from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.random_pathways import corrupted, random_pathway
from careweb.errors import Refusal
from mining.engines.blocks import deserialise, serialise, using_executor
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.conformance import aligner, batches
from mining.engines.pathways.conformance.alignment import EFFORT, align
from mining.engines.pathways.conformance.deviations import deviations, ranked
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.model import TimeLimit
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness
from mining.engines.time_units import MINUTE
from tests.engines.pathways.reference import cheapest, events, log_of, pathway_of

PATHWAYS = [
    pathway_of("start > a; a=x > b; a=y > c; b > a; c > d; d > end"),
    pathway_of("start > a; a > b c; b=x c > d; b=y c > a; d > end"),
    pathway_of("start > a1 a2 b; a1 a2 > c; c b > end"),
    pathway_of(
        "start > a; a > _1 _2; _1=x > b; _1=y > _3; b > _3; _2 > c; _2 > _4; c > _4;"
        "_3 _4 > _1 _2; _3 _4=x > end"
    ),
    pathway_of("start > a c; a > b; c > d; b d > end", protections=(((2, 4), (3, 5)),)),
    pathway_of("start > a b c d1 d2; a b > a2; a2 c d1 d2 > end", protections=(((2,), (4,)),)),
    pathway_of("start > a a; a > b; b b > c; c > end"),
]
FEVER = pathway_of(
    "start > triage; triage > temp; temp=high > drug; temp=normal > home; drug > home; home > end",
    limits=(TimeLimit("triage", "drug", 5 * MINUTE),),
)


@pytest.mark.parametrize("pathway", PATHWAYS)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(case=st.lists(events("abcde"), min_size=1, max_size=5))
def test_costs_are_those_of_brute_force_and_each_has_its_deviation(pathway, case):
    alignments = align(pathway, EventLog.of({"only": case}))
    assert (alignments.cost[0], alignments.optimal[0]) == (cheapest(pathway, case), True)
    kinds = [each.deviation.kind for each in deviations(alignments).get(0, [])]
    # Where the alignment leaves an event out, guards are judged on the events instead.
    difference = len(kinds) + kinds.count("moved") - alignments.cost[0]
    assert bool(kinds) == bool(alignments.cost[0])
    assert abs(difference) <= kinds.count("extra") + kinds.count("moved")


@pytest.mark.parametrize("seed", range(8))
def test_corrupted_cases_of_random_pathways_cost_what_brute_force_says(seed):
    pathway = random_pathway(seed, 7, durations=seed % 2 == 0)
    log = corrupted(simulate(pathway, 12, seed), seed)
    assert align(pathway, log).cost.tolist() == [cheapest(pathway, log.events(case)) for case in range(12)]


def test_days_of_tied_tests_in_a_loop_are_aligned_within_the_cap():
    names = [f"lab{letter}" for letter in "abcdefghijkl"]
    chain = "; ".join(f"{one} > {other}" for one, other in pairwise(["start", *names, "end"]))
    pathway = pathway_of(f"{chain}; {names[-1]} > {names[0]}")
    # Each day has two rounds of the tests, less three of them.
    days = [(names * 2)[:day] + (names * 2)[day + 3 :] for day in range(8)]
    case = [Event(name, day * MINUTE) for day, own in enumerate(days) for name in own]
    alignments = align(pathway, EventLog.of({"only": case}))
    assert alignments.optimal[0]
    assert 0 < alignments.cost[0] <= 3 * len(days)


def test_deviations_are_in_plain_words():
    log = log_of(
        "triage temp=high drug home",
        "triage temp=high home",
        "triage temp=normal scan home",
        "triage temp=normal drug home",
        "temp=normal triage home",
        "triage temp=high drug@9-10 home@11-12",
        "temp=normal home",
        "temp=normal home",
    )
    found = deviations(align(FEVER, log))
    assert 0 not in found
    assert [str(each) for each in found[1]] == [
        "Wrong branch for the result of temp: went on to home (result high, but that branch is for normal)"
    ]
    assert [str(each) for each in found[2]] == ["Extra scan after temp"]
    assert [each.deviation.kind for each in found[4]] == ["moved"]
    assert [str(each) for each in found[5]] == ["Late drug: due within 5 min of triage (took 9 min)"]
    assert (str(ranked(found)[0].deviation), ranked(found)[0].cases) == ("Skipped triage", [6, 7])
    assert align(FEVER, log).fits.tolist() == [True, False, False, False, False, True, False, False]


def test_a_wrong_branch_names_the_result_and_the_guard():
    pathway = pathway_of("start > a; a=x > b; b > c; a=y > d; d > e; c > end; e > end")
    [only] = deviations(align(pathway, log_of("a=y b c")))[0]
    assert str(only) == "Wrong branch for the result of a: went on to b (result y, but that branch is for x)"
    [only] = deviations(align(pathway, log_of("a b c")))[0]
    assert str(only) == "No result of a recorded: went on to b (that branch is for x)"


def test_a_wide_fork_is_aligned_without_listing_its_states():
    names = [f"lab{chr(97 + number)}" for number in range(24)]
    pathway = pathway_of(f"start > {' '.join(names)}; {' '.join(names)} > z; z > end")
    alignments = align(
        pathway, log_of(" ".join([*names[::-1], "z"]), " ".join([*names[2:], "z"]), "+".join(names[3:]))
    )
    assert alignments.cost.tolist() == [0, 2, 4]
    assert alignments.optimal[:2].all()


def test_a_capped_search_says_so_and_still_gives_a_true_alignment():
    pathway = random_pathway(10)
    log = EventLog.of(
        {"only": [e._replace(start=-e.start, end=None) for e in simulate(pathway, 1).events(0)]}
    )
    hurried, thorough = align(pathway, log, effort=1), align(pathway, log, effort=10**7)
    assert (hurried.optimal[0], thorough.optimal[0]) == (False, True)
    assert hurried.cost[0] >= thorough.cost[0] > 0


def test_a_pathway_with_no_way_through_is_refused():
    with pytest.raises(Refusal, match="No way was found"):
        align(pathway_of("start > a; a > a a; b > end"), log_of("a"))


def test_usage_gives_the_instances_behind_steps_and_transitions():
    pathway = pathway_of("start > a; a > b c; b c > d; d > end")
    usage = Usage(align(pathway, log_of("a@0-1 b@2-9 c@3-4 d@12-13", "a@0-2 c@3-5 x@6-7 d@8-9")))
    assert usage.at_step(3).patients.tolist() == [0]
    assert (usage.at_step(4).durations.values / MINUTE).tolist() == [1, 2]
    assert (usage.at_step(5).waits.values / MINUTE).tolist() == [3, 3]
    assert tuple(usage.coverage) == (1, 2, 7, 8, True, 0)


def test_an_arrow_counts_nobody_who_skipped_a_step_at_its_ends():
    pathway = pathway_of("start > a; a > b; b > c; c > end")
    usage = Usage(align(pathway, log_of("a b c", "a c", "a b", "a")))
    taken = [usage.along(it).patients for it in diagram_of(pathway).arrows]
    assert sorted(it.tolist() for it in taken) == [[0], [0, 1], [0, 1, 2, 3], [0, 2]]


def test_many_optional_branches_are_checked_without_trying_every_subset():
    lanes = "".join(f"_{n} > {chr(65 + n)}; {chr(65 + n)} > _{n + 50}; _{n} > _{n + 50};" for n in range(20))
    entries, exits = (" ".join(f"_{first + n}" for n in range(20)) for first in (0, 50))
    pathway = pathway_of(f"start > {entries}; {lanes} {exits} > z; z > end")
    assert align(pathway, log_of("C+A+T z", "B")).cost.tolist() == [0, 1]
    assert check_soundness(pathway).is_sound


@pytest.mark.parametrize("effort", [300, EFFORT])
def test_a_case_gets_the_same_alignment_alone_in_its_log_and_on_another_worker(monkeypatch, effort):
    def elsewhere(work):
        shared.append(len(work))
        for number in reversed(range(len(work))):
            yield number, deserialise(*serialise(work)).compute(number)

    def rows(alignments, case):
        part = slice(*alignments.offsets[case : case + 2])
        events = alignments.event[part]
        places = np.where(events < 0, -1, events - alignments.log.offsets[case])
        steps = [alignments.moves[move] for move in alignments.move[part]]
        return steps, places.tolist(), alignments.cost[case], alignments.optimal[case]

    pathway, shared = random_pathway(10), []
    log = corrupted(corrupted(simulate(pathway, 40, 1), 1), 2)
    whole = align(pathway, log, effort=effort)
    assert whole.optimal.all() == (effort == EFFORT)
    monkeypatch.setattr(batches, "BATCH_WEIGHT", 700)
    monkeypatch.setattr(aligner, "INITIAL_NODES", 2)  # So that searches run out of room, and start again.
    monkeypatch.setattr(aligner, "MAX_KEPT_WORK", 500)  # And so that they drop the moves of earlier cases.
    in_threads = align(pathway, log, effort=effort)
    with using_executor(elsewhere):
        by_workers = align(pathway, log, effort=effort)
    assert shared[0] > 3
    for case in range(40):
        alone = align(pathway, log.take([case]), effort=effort)
        assert rows(whole, case) == rows(in_threads, case) == rows(by_workers, case) == rows(alone, 0)


def test_moves_listed_for_earlier_cases_are_kept_only_up_to_a_bound(monkeypatch):
    def answer(self, key):
        list_moves(self, key)
        held.append(len(self._states))

    def most_states(log):
        held.clear()
        align(pathway, log)
        return max(held)

    held, list_moves, pathway = [], aligner.Aligner._list_moves, random_pathway(10)
    log = corrupted(corrupted(simulate(pathway, 20, 1), 1), 2)
    monkeypatch.setattr(aligner.Aligner, "_list_moves", answer)
    unbounded = most_states(log)
    monkeypatch.setattr(aligner, "MAX_KEPT_WORK", 0)
    assert most_states(log) <= max(most_states(log.take([case])) for case in range(20)) < unbounded


@pytest.mark.parametrize("rows", [4, 1 << 19])
def test_moves_are_listed_once_whatever_the_size_of_their_table(monkeypatch, rows):
    def answer(self, key):
        assert key not in asked
        asked.add(key)
        list_moves(self, key)

    asked, list_moves, pathway = set(), aligner.Aligner._list_moves, random_pathway(10)
    monkeypatch.setattr(aligner, "INITIAL_INDEX", rows)
    monkeypatch.setattr(aligner.Aligner, "_list_moves", answer)
    assert align(pathway, simulate(pathway, 20, 1)).fits.all()
    assert len(asked) > 50
