import math
from collections import Counter
from itertools import accumulate, pairwise
from random import Random

import numpy as np
import pytest

from benchmarks.noisy_pathways import automatic, guarded
from benchmarks.random_pathways import noisy
from benchmarks.random_processes import damaged, log_of, unfinished
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.concurrency import Branch
from mining.engines.pathways.discovery.denoising import search
from mining.engines.pathways.discovery.denoising.coding import NEW_LINK
from mining.engines.pathways.discovery.denoising.description import Budget, Description
from mining.engines.pathways.discovery.denoising.nesting import Nesting
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import (
    DENOISED_DETAIL,
    FULL_DETAIL,
    USUAL_DETAIL,
    Views,
    at_detail,
)
from mining.engines.pathways.document import to_json
from mining.engines.pathways.scores import score
from mining.engines.pathways.soundness import check_soundness
from mining.engines.pathways.traces import Traces
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway


def traces(routes, error=None, share=0.1):
    """Each letter is an activity."""
    random, clean = Random(0), [list(route) for route, count in routes.items() for _ in range(count)]
    return [error(each, random) if error and random.random() < share else each for each in clean]


def fitting(pathway, routes):
    routes = routes.split()
    fits = align(pathway, log_of([list(route) for route in routes])).fits
    return " ".join(route for route, does in zip(routes, fits, strict=True) if does)


def test_a_sequence_costs_the_bits_of_its_markov_chain():
    random = Random(1)
    cases = [random.choices("abcd", k=random.randint(1, 6)) for _ in range(40)]
    pairs, totals, bits = Counter(), Counter(), 0
    for pair in (pair for case in cases for pair in pairwise(["start", *case, "end"])):
        bits -= math.log2((pairs[pair] or NEW_LINK / 5) / (totals[pair[0]] + NEW_LINK))
        pairs[pair] += 1
        totals[pair[0]] += 1
    events = Traces.of(log_of(cases))
    assert Description(
        events, events.activity, Nesting.of(Branch([], []), 4), Budget(0)
    ).bits == pytest.approx(bits)


def test_the_papers_experiment_survives_noise_and_the_study_opens_on_it():
    log = noisy(heart_failure_log(510), 1)
    views = Views(Miner(log, PathwayParameters()))
    assert views.opening == views.automatic == DENOISED_DETAIL
    assert score(views.at(views.opening), heart_failure_pathway())[3:] == (1, 1)
    assert align(views.at(FULL_DETAIL), log).fits.all()
    for detail in range(1, DENOISED_DETAIL):
        assert "Discharge" in views.at(detail).activities
        assert ("Intensive care" in views.at(detail).activities) == (detail > 1)
        assert align(views.at(detail), log).fits.any()


@pytest.mark.parametrize("seed", [3, 4])
def test_a_noisy_random_pathway_is_learned_well_enough_to_judge_new_cases(seed):
    fits, rejected, size = guarded(seed, 500)
    assert fits.mean() >= 0.97 and rejected.mean() >= 0.92 and size <= 1.15


def test_rare_real_branches_stay_and_errors_as_common_go():
    cases = traces({"abcdefghi": 980, "abcXdefghi": 4, "abcdefhi": 30}, damaged)
    assert cases.count(list("bcdefghi")) > 4
    pathway = automatic(log_of(cases))
    assert (
        fitting(pathway, "abcdefghi abcXdefghi abcdefhi bcdefghi abdefghi abcedfghi")
        == "abcdefghi abcXdefghi abcdefhi"
    )


def test_a_log_without_errors_keeps_even_a_single_case():
    pathway = automatic(log_of(traces({"abcdefgh": 300, "abdefgh": 1, "abcdefg": 20})))
    assert fitting(pathway, "abdefgh abcdefg abcdef") == "abdefgh abcdefg"


def test_unfinished_cases_do_not_become_ways_to_end():
    pathway = automatic(log_of(traces({"abcdefgh": 400, "abX": 100}, unfinished, 0.2)))
    assert fitting(pathway, "abcdefgh abX abcdefg abcdef ab") == "abcdefgh abX"


def test_an_activity_gets_a_step_for_each_place_that_it_has():
    pathway = automatic(
        log_of(traces({"axbcxde": 100, "abxcxde": 100, "axbcdxe": 100, "abxcdxe": 100}, damaged))
    )
    assert (len(pathway.steps), fitting(pathway, "abxcdxe abxcde axxbcde")) == (7, "abxcdxe")


def test_misplaced_events_get_no_step_of_their_own_in_a_large_log():
    pathway = automatic(noisy(heart_failure_log(3000, 5), 5))
    assert len(pathway.steps) == len(heart_failure_pathway().steps)


def test_an_inclusive_choice_needs_at_least_one_branch():
    pathway = automatic(
        log_of(traces({"apqz": 60, "aXYz": 60, "apXqYz": 20, "aXpYqz": 20, "apqXYz": 20, "aXYpqz": 20}))
    )
    assert (len(pathway.steps), fitting(pathway, "apXYqz apqz az apz")) == (6, "apXYqz apqz")


def test_a_choice_that_depends_on_a_distant_one_is_remembered():
    pathway = automatic(log_of(traces({"aPbcdefXz": 100, "aQbcdefYz": 100, "aQbcdefXz": 100}, damaged)))
    assert fitting(pathway, "aPbcdefXz aQbcdefYz aQbcdefXz aPbcdefYz") == "aPbcdefXz aQbcdefYz aQbcdefXz"
    assert check_soundness(pathway).is_sound


def test_independent_choices_are_left_free():
    random = Random(0)
    cases = [
        [name for pair in ("AB", "CD", "EF", "GH", "IJ") for name in (random.choice(pair), pair.lower())]
        for _ in range(200)
    ]
    assert all(len(each.sources) == 1 for each in automatic(log_of(cases)).transitions)


def test_the_users_pairs_are_obeyed():
    log = log_of(traces({"abcdef": 50, "acbdef": 50}))
    views = Views(Miner(log, PathwayParameters(concurrent=("d | e",), sequential=("b | c",))))
    pathway = views.at(views.automatic)
    forks = [sorted(map(pathway.name, each.targets)) for each in pathway.transitions if len(each.targets) > 1]
    assert forks and all(fork == ["d", "e"] for fork in forks)


def test_the_order_of_the_cases_makes_no_difference():
    cases = traces({"abcdef": 100, "acbdf": 100}, damaged)
    assert to_json(automatic(log_of(cases))) == to_json(automatic(log_of(cases[::-1])))


def test_cases_with_nothing_in_common_get_a_readable_level():
    random = Random(0)
    views = Views(Miner(log_of([random.choices("abcdef", k=12) for _ in range(200)]), PathwayParameters()))
    assert views.denoised is None
    assert views.automatic == USUAL_DETAIL
    assert views.opening < FULL_DETAIL


def test_the_search_gives_up_on_a_knot_before_it_tries_copies(monkeypatch):
    monkeypatch.setattr(search, "with_copies", lambda _: pytest.fail("The search went on."))
    random, walks = Random(0), []
    for _ in range(200):
        places = accumulate(random.choices((-1, 1), k=12))
        walks.append(["abcde"[place % 5] for place in places])
    assert Views(Miner(log_of(walks), PathwayParameters())).denoised is None


def test_a_knot_that_second_steps_undo_does_not_end_the_search():
    pathway = automatic(log_of(traces({"abcdedcbaz": 200})))
    assert fitting(pathway, "abcdedcbaz abcbaz abaz") == "abcdedcbaz"


def test_the_main_route_is_one_that_patients_follow_to_an_end():
    log = log_of(traces({"abcdP": 30, "abceQ": 28, "abdeR": 26, "acdeS": 16}))
    main = at_detail(Miner(log, PathwayParameters()), 1)
    assert np.count_nonzero(align(main, log).fits) == 30


def test_steps_that_many_patients_have_both_of_are_not_drawn_as_alternatives():
    log = log_of(traces({"aPz": 60, "aRz": 25, "aPRz": 15}))
    assert fitting(at_detail(Miner(log, PathwayParameters()), 2), "aPRz") == "aPRz"


def test_rare_ends_of_a_stay_are_kept_whether_or_not_the_settings_name_them():
    log = log_of(traces({"abcP": 180, "abcQ": 12, "abXcP": 12}))
    for ends in ((), ("P", "Q")):
        shown = at_detail(Miner(log, PathwayParameters(), stay_ends=ends), 3).activities
        assert shown == ["P", "Q", "a", "b", "c"]
