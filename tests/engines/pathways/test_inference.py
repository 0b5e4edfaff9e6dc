from collections import Counter
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.random_pathways import corrupted, random_pathway
from mining.engines.logs.event_log import NO_END, Event, EventLog
from mining.engines.parameters import InvalidParameter
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.construction import Plan
from mining.engines.pathways.discovery.guards import cut_points
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters, infer
from mining.engines.pathways.discovery.simplification import FULL_DETAIL, Views, at_detail, is_readable
from mining.engines.pathways.discovery.stages import MERGES, nodes_by_merging
from mining.engines.pathways.discovery.variants import commonest_variants
from mining.engines.pathways.document import from_json, to_json
from mining.engines.pathways.scores import paper_scores, patterns, score
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.engines.time_units import DAY
from tests.engines.pathways.fitting import fits
from tests.engines.pathways.reference import cheapest, events, log_of

STAGES = {merges[:stage] for merges in map(tuple, MERGES.values()) for stage in range(len(merges) + 1)}
ANY_EVENT = events("abcd", times=12, results=("", "x", "y", "1.5", "7"))
ANY_LOG = st.lists(st.lists(ANY_EVENT, min_size=1, max_size=7), min_size=1, max_size=8).map(
    lambda cases: EventLog.of({str(number): case for number, case in enumerate(cases)})
)


def forks(pathway):
    return [sorted(map(pathway.name, t.targets)) for t in pathway.transitions if len(t.targets) > 1]


@settings(max_examples=80, deadline=None, derandomize=True)
@given(ANY_LOG)
def test_every_training_case_replays_after_every_stage(log):
    miner = Miner(log, PathwayParameters())
    for merges in STAGES:
        pathway = miner.build(Plan(partial(nodes_by_merging, merges=merges)))
        assert align(pathway, log).fits.all()
    assert miner.full.background or cheapest(miner.full, log.events(0)) == 0


@settings(max_examples=60, deadline=None, derandomize=True)
@given(ANY_LOG, st.integers(1, FULL_DETAIL))
def test_every_view_is_sound_and_survives_its_json(log, detail):
    miner = Miner(log, PathwayParameters())
    for pathway in (at_detail(miner, detail), Views(miner).at(detail)):
        assert check_soundness(pathway).is_sound
        assert from_json(to_json(pathway)) == pathway


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_experiment_recovers_every_pattern(seed):
    original = heart_failure_pathway()
    assert len(patterns(original)) >= 15
    assert score(infer(heart_failure_log(510, seed)), original)[3:] == (1, 1)


def test_the_scores_are_those_of_the_papers_table():
    assert paper_scores(15, 35, 14, (15, 25, 15))[3:] == pytest.approx((0.93, 1.50), abs=0.005)
    assert paper_scores(30, 59, 11, (15, 25, 15))[3:] == pytest.approx((0.73, 6.44), abs=0.005)
    assert score(infer(log_of("Triage Discharge")), heart_failure_pathway()).efficacy == 0


@pytest.mark.parametrize("seed", range(6))
def test_random_pathways_are_learned_well_enough_to_judge_new_cases(seed):
    truth = random_pathway(seed, 12, durations=seed % 2 == 0)
    inferred, fresh = infer(simulate(truth, 500, seed)), simulate(truth, 100, seed + 100)
    wrong = corrupted(fresh, seed)
    assert align(inferred, fresh).fits.mean() >= 0.97
    assert align(inferred, wrong).fits[~align(truth, wrong).fits].mean() <= 0.03


def test_the_degrees_of_merging_generalise_more_and_more():
    log = log_of("a b c b c d", "a b c d", "e b f")
    longer, mixed = "a b c b c b c d", "a b f"
    expected = {"literal": [False, False], "strict": [True, False], "activity": [True, True]}
    for merging, verdicts in expected.items():
        assert fits(infer(log, PathwayParameters(merging=merging)), longer, mixed) == verdicts


def test_both_orders_mean_parallel_but_a_loop_does_not():
    assert forks(infer(log_of("a b c d", "a c b d"))) == [["b", "c"]]
    assert forks(infer(log_of("a b c d", "a b c b c d", "a b c b c b c d"))) == []
    assert forks(infer(log_of("a b k c k d", "a c k b k d"))) == []


def test_a_short_branch_is_parallel_to_all_of_a_long_one_that_it_once_outlasted():
    usual, once = "a@0-1 s@2-3 p@2-5 q@6-9 z@20-21", "a@0-1 s@7-8 p@2-5 q@6-9 z@20-21"
    assert fits(infer(log_of(*[usual] * 99, once)), "a@0-1 p@2-5 q@6-9 s@12-13 z@20-21") == [True]


def test_events_at_one_instant_are_parallel_unless_they_otherwise_keep_an_order():
    assert forks(infer(log_of("a x+y b", "a x+y b"))) == [["x", "y"]]
    dated = infer(log_of("z+a", "z a", "z+a"))
    assert (forks(dated), fits(dated, "a+z", "a z")) == ([], [True, False])


def test_a_panel_repeats_as_a_whole():
    assert fits(infer(log_of("a x+y x+y b", "a x+y b")), "a x+y x+y x+y b", "a x+y x b") == [True, False]


def test_a_jumble_of_dates_still_fits_in_full():
    random = Random(0)
    cases = {
        str(n): [Event(f"t{random.randrange(60)}", random.randrange(3) * DAY) for _ in range(200)]
        for n in range(20)
    }
    log = EventLog.of(cases)
    assert align(infer(log), log).fits.all()


def test_one_timestamp_or_dates_only_keep_the_forks_and_guards():
    log = heart_failure_log(510)
    instants = replace(log, end=np.full(log.event_count, NO_END))
    assert forks(infer(instants)) == [["IV diuretic", "Sedation", "Transfer to imaging"]]
    assert infer(instants).protection_words() == heart_failure_pathway().protection_words()
    dated = EventLog.of(
        {
            id_: [e._replace(start=e.start // DAY * DAY) for e in instants.events(n)]
            for n, id_ in enumerate(log.case_ids)
        }
    )
    assert align(infer(dated), dated).fits.all()
    assert align(heart_failure_pathway(), dated).fits.all()


def test_pairs_can_be_declared_or_forbidden():
    declared = infer(log_of("a b c d"), PathwayParameters(concurrent=("b | c",)))
    assert fits(declared, "a c b d") == [True]
    assert forks(infer(log_of("a b c d", "a c b d"), PathwayParameters(sequential=("c|b",)))) == []
    with pytest.raises(InvalidParameter, match="no activity called “q”"):
        infer(log_of("a b"), PathwayParameters(concurrent=("a | q",)))


def test_results_guard_a_choice_only_if_they_decide_it():
    deciding = infer(log_of("t=high drug", "t=high drug", "t=low home", "t=low home"))
    assert fits(deciding, "t=high drug", "t=low drug", "t drug") == [True, False, False]
    idle = infer(
        log_of(*(f"t={result} {step}" for result in "xy" for step in ("drug", "home") for _ in range(9)))
    )
    assert fits(idle, "t=new drug") == [True]


def test_a_join_keeps_the_combinations_of_results_that_decide():
    cases = [
        f"a={x}+b={y} {'treat' if x == y == 'bad' else 'home'}" for x in ("ok", "bad") for y in ("ok", "bad")
    ]
    pathway = infer(log_of(*cases * 20))
    assert fits(pathway, *cases, "a=bad+b=ok treat", "a=bad+b=bad home") == [True] * 4 + [False] * 2


def test_cut_points_are_learned_as_round_numbers_or_set_by_the_user():
    log = log_of(*(f"crp={value} {'drug' if value > 100 else 'home'}" for value in range(3, 200, 7)))
    assert {str(g) for t in infer(log).transitions for _, g in t.sources if g} == {"< 100", "≥ 100"}
    chosen = infer(log, PathwayParameters(cuts=("crp = 95.5",)))
    assert {str(g) for t in chosen.transitions for _, g in t.sources if g} == {"< 95.5", "≥ 95.5"}


def test_free_text_stays_out_of_the_model():
    log = log_of(*(f"note=private{number} {'ab'[number % 2]}" for number in range(20)))
    assert "private" not in to_json(infer(log))


def test_protected_sections_may_swap_but_not_overlap():
    pathway = infer(heart_failure_log(510))
    start = "Triage@0-1 Clinical_assessment=severe@2-3 Admission@4-5 IV_diuretic@6-7 Fluid_balance=dry@8-9 "
    end = " Ward_round=improved@30-31 Medication_review@32-33 Discharge@34-35"
    rooms = "Transfer_to_imaging@{} Chest_X-ray@{} Sedation@{} Heart_catheter@{}"
    times = ["10-11 12-13 14-15 16-17", "14-15 16-17 10-11 12-13", "10-11 14-15 12-13 16-17"]
    log = log_of(*(start + rooms.format(*each.split()) + end for each in times))
    log = replace(
        log, activity=replace(log.activity, names=[name.replace("_", " ") for name in log.activity.names])
    )
    assert align(pathway, log).fits.tolist() == [True, True, False]


def test_detail_rises_from_the_main_route_to_everything():
    log = corrupted(heart_failure_log(300), 0)
    miner = Miner(log, PathwayParameters())
    covered = [
        (align(at_detail(miner, detail), log).node_of_event >= 0).mean() for detail in (1, 4, FULL_DETAIL)
    ]
    assert covered[0] < covered[1] < covered[2] == 1
    assert Views(miner).opening < FULL_DETAIL
    assert Views(Miner(heart_failure_log(300), PathwayParameters())).opening == FULL_DETAIL


def test_a_simple_view_lets_patients_go_without_what_many_do_not_have():
    chance, drugs = Random(0), [f"drug{it}" for it in range(8)]
    cases = [
        " ".join(["in", *["triage"] * (number % 3 > 0), *chance.sample(drugs, chance.randint(4, 7)), "out"])
        for number in range(300)
    ]
    view = at_detail(Miner(log := log_of(*cases), PathwayParameters()), 2)
    assert align(view, log).fits.all()
    assert is_readable(view)


def test_levels_that_look_alike_are_offered_once():
    assert Views(Miner(log_of("a b"), PathwayParameters())).offered == [FULL_DETAIL]


def test_variants_come_commonest_first():
    variants, count = commonest_variants(log_of("a", "a b", "b", "a b"), 2)
    assert (count, [(v.activities, v.cases.tolist()) for v in variants]) == (
        3,
        [(["a", "b"], [1, 3]), (["a"], [0])],
    )


def test_a_large_log_gives_one_pathway_in_any_order():
    """The rarer order is about as common as parallel work needs, so a sample could tip it."""
    cases = [
        [Event(name, step * DAY) for step, name in enumerate("SBAE" if case < 297 else "SABE")]
        for case in range(6000)
    ]
    orders = (Random(seed).sample(cases, len(cases)) for seed in range(8))
    logs = (EventLog.of({str(number): case for number, case in enumerate(order)}) for order in orders)
    assert len({to_json(infer(log, PathwayParameters())) for log in logs}) == 1


def entropy_cuts(pairs, depth=3):
    """The values that each cut lies between, by trying every one."""

    def bits(part):
        return -sum(count * np.log2(count / len(part)) for count in Counter(way for _, way in part).values())

    splits = [place for place in range(1, len(pairs)) if pairs[place - 1][0] < pairs[place][0]]
    costs = {place: round(bits(pairs[:place]) + bits(pairs[place:]), 6) for place in splits}
    best = min(costs, key=costs.get, default=None)
    price = np.log2(len(pairs)) + len({way for _, way in pairs})
    if not depth or not best or bits(pairs) - costs[best] < price:
        return []
    between = pairs[best - 1][0], pairs[best][0]
    return [*entropy_cuts(pairs[:best], depth - 1), between, *entropy_cuts(pairs[best:], depth - 1)]


@pytest.mark.parametrize("seed", range(20))
def test_cut_points_are_those_of_trying_every_cut(seed):
    random = np.random.default_rng(seed)
    values = random.integers(40, size=150).astype(float)
    way = np.where(random.random(150) < 0.8, values // random.integers(8, 25), 5).astype(np.int64)
    wanted = entropy_cuts(sorted(zip(values, way, strict=True)))
    assert wanted
    assert all(low < cut <= high for cut, (low, high) in zip(cut_points(values, way), wanted, strict=True))
