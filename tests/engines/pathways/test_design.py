"""Soundness, edits, adopted exceptions and the comparison of versions."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from benchmarks.random_pathways import random_pathway
from careweb.errors import Refusal
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.deviations import deviations, ranked
from mining.engines.pathways.editor import editing
from mining.engines.pathways.editor.adoption import adopted, amendment_for
from mining.engines.pathways.editor.guard_text import read_guard
from mining.engines.pathways.editor.versions import difference
from mining.engines.pathways.model import END, Background, TimeLimit
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness
from mining.engines.time_units import HOUR
from tests.engines.pathways.fitting import fits
from tests.engines.pathways.reference import log_of, pathway_of

BASE = pathway_of("start > a; a=x > b c; a=y > e; e > f; b c > d; f > d; d > end")
A, B, C, E, F, D = range(2, 8)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("start > a; a > b; a > c; b c > end", "has had b waits for ever for c"),
        ("start > a; a > b c; b > end; c > end", "reach the end separately"),
        ("start > a; a > b; a > end", "Nothing follows b"),
        ("start > a; a > end; a > b; b > c; c > b", "go round for ever"),
        ("start > a; a > end; b > end", "No patient can reach b"),
        ("start > a; a > a b; a > c; b c > end", "pile up"),
        ("start > a b; a=x b=x > end; a=y b=y > end", "passes no guard"),
    ],
)
def test_an_unsound_pathway_is_explained(text, said):
    assert any(said in str(problem) for problem in check_soundness(pathway_of(text)).problems)


def test_a_gap_between_guards_is_shown_with_a_result_that_falls_in_it():
    pathway = pathway_of("start > a; a > b; a > c; b > end; c > end")
    pathway = editing.set_guards(
        editing.set_guards(pathway, 1, [read_guard("< 10")]), 2, [read_guard(">= 20")]
    )
    assert [problem.route for problem in check_soundness(pathway).problems] == [("a (15)",)]


def test_a_check_that_reaches_its_cap_does_not_pass():
    capped = check_soundness(random_pathway(10), max_states=5)
    assert (capped.problems, capped.complete, capped.is_sound) == ([], False, False)


@pytest.mark.parametrize(
    ("edited", "allowed", "forbidden"),
    [
        (editing.add_step_before(BASE, B, "n"), "a=x c n b d", "a=x b c d"),
        (editing.add_step_after(BASE, A, "n"), "a=y n e f d", "a=x n e f d"),
        (editing.add_step_on(BASE, 2, "n"), "a=y n e f d", "a=x n b c d"),
        (editing.add_step_beside(BASE, E, "n"), "a=y n e f d", "a=y e f n d"),
        (editing.make_optional(BASE, B), "a=x c d", "a=x b d"),
        (editing.make_optional(BASE, A), "e f d", "a=x e f d"),
        (editing.remove_step(BASE, B), "a=x c d", "a=x b c d"),
        (editing.remove_step(BASE, E), "a=y f d", "a=x f d"),
        (editing.rename_step(BASE, E, "n"), "a=y n f d", "a=y e f d"),
        (editing.add_transition(BASE, [E], [END], read_guard("ok")), "a=y e=ok", "a=y e=bad"),
        (editing.protect(BASE, [B, C]), "a=x c b d", "a=x b@2-5 c@3-6 d@7-8"),
    ],
)
def test_edits_stay_sound_and_change_what_fits(edited, allowed, forbidden):
    assert check_soundness(edited).is_sound
    assert fits(edited, allowed, forbidden) == [True, False]


@pytest.mark.parametrize("seed", range(6))
def test_adding_or_removing_any_step_of_any_pathway_is_sound(seed):
    pathway = random_pathway(seed, 8)
    log = simulate(pathway, 20)
    for step in pathway.steps:
        loosened = [editing.make_optional(pathway, step), editing.allow_step_after(pathway, step, "n")]
        adding = (editing.add_step_before, editing.add_step_after, editing.add_step_beside)
        for edited in [
            *loosened,
            editing.remove_step(pathway, step),
            *(add(pathway, step, "n") for add in adding),
        ]:
            assert check_soundness(edited).is_sound
        assert all(align(edited, log).fits.all() for edited in loosened)


@pytest.mark.parametrize(
    "case", ["a=x b d", "a=y e n f d", "a=y e e f d", "n a=y e f d", "a=z e f d", "a=y e f b c d"]
)
def test_adopting_deviations_makes_the_case_fit_even_in_a_later_version(case):
    alignments = align(BASE, log_of(case))
    pathway = editing.make_optional(BASE, D)
    for row in ranked(deviations(alignments)):
        pathway = adopted(pathway, amendment_for(row, alignments), BASE)
    assert check_soundness(pathway).is_sound
    assert align(pathway, log_of(case)).cost[0] <= (1 if "f b c" in case else 0)
    assert fits(pathway, "a=x b c d", "a=y e f d", "a=x e f d") == [True, True, False]


def test_versions_differ_in_words():
    newer = editing.set_limit(editing.add_step_after(BASE, E, "n"), TimeLimit("a", "d", HOUR))
    added, removed, _ = difference(BASE, newer)
    assert set(added) == {
        "Step: n",
        "Transition: e → n",
        "Transition: n → f",
        "Time limit: d within 1 h of a",
    }
    assert removed == ["Transition: e → f"]
    assert difference(BASE, editing.rename_step(BASE, E, "n")) == (["Name: n, for e"], [], [E])
    assert editing.remove_step(newer, D).limits == ()


@pytest.mark.parametrize(
    "text", ["mild or severe", "< 400", "> 38 and ≤ 40.5", "≥ 0 or no result", "any number"]
)
def test_a_guard_reads_back_as_it_is_shown(text):
    assert str(read_guard(text)) == text


def test_typed_guards():
    assert [read_guard("> 38").admits(value) for value in ("38", "38.1", "high", "inf")] == [
        False,
        True,
        False,
        False,
    ]
    assert read_guard("HIGH or <5", known=["high", "<5"]).values == {"high", "<5"}
    for text in ("< 1,5", "> 5 and < 3"):
        with pytest.raises(Refusal):
            read_guard(text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("=> 4", "≥ 4"),
        ("0-4", "≥ 0 and ≤ 4"),
        ("= 4", "= 4"),
        ("4", "= 4"),
        ("between 1 and 2 mmol/L", "≥ 1 and ≤ 2 mmol/L"),
        ("under 2 or 4 or more", "< 2 or ≥ 4"),
        ("2+ or over the limit", "2+ or over the limit"),
    ],
)
def test_a_range_is_read_however_it_is_typed(text, shown):
    assert str(read_guard(text)) == shown
    assert read_guard("= 4").admits("4.0")
    assert read_guard(text, known=[text]).values == {text}


@pytest.mark.parametrize("text", ["lactate < 4", "!= 4", "4 <", "1,5", "4-0"])
def test_a_guard_that_would_never_match_is_refused(text):
    with pytest.raises(Refusal):
        read_guard(text)


def test_a_lone_guard_needs_a_way_for_other_results():
    (problem,) = check_soundness(pathway_of("start > a; a=high > b; b > end")).problems
    assert problem.route == ("a (any other result)",)
    assert check_soundness(pathway_of("start > a; a=high > b; b > end; a > end")).is_sound


@pytest.mark.parametrize(
    ("after", "activity", "said"),
    [("a", "a", "two different"), ("d", "a", "comes before"), ("b", "e", "No route")],
)
def test_a_limit_that_cannot_be_met_is_refused(after, activity, said):
    assert editing.set_limit(BASE, TimeLimit("b", "c", HOUR)).limits
    with pytest.raises(Refusal, match=said):
        editing.set_limit(BASE, TimeLimit(after, activity, HOUR))


@pytest.mark.parametrize("seed", range(8))
def test_an_adopted_deviation_is_gone_for_everyone_and_adopting_it_again_changes_nothing(seed):
    random, pathway = Random(seed), random_pathway(seed, 6, durations=False)
    log, cases = simulate(pathway, 30, seed), []
    for case in range(log.case_count):
        events = [(event.activity, event.result) for event in log.events(case)]
        place = random.randrange(len(events) + 1)
        events[place : place + random.choice([0, 0, 1])] = random.choices(
            [("x", ""), ("y", ""), events[place - 1]], k=random.randrange(4)
        )
        cases.append(
            [Event(name, HOUR * hour, None, result) for hour, (name, result) in enumerate(events)]
            or log.events(case)
        )
    log = EventLog.of(dict(zip(log.case_ids, cases, strict=True)))
    alignments, draft = align(pathway, log), pathway
    for row in ranked(deviations(alignments))[:5]:
        draft = adopted(draft, amendment := amendment_for(row, alignments), pathway)
        assert adopted(draft, amendment, pathway) == draft
        assert check_soundness(draft).is_sound
        alone = align(adopted(pathway, amendment, pathway), log)
        assert row.deviation not in [each.deviation for each in ranked(deviations(alone))]
    assert (align(draft, log).cost <= alignments.cost).all()


def test_a_parallel_step_that_becomes_optional_is_reported_as_just_that():
    newer = editing.make_optional(BASE, B)
    assert difference(BASE, newer)[:2] == (["Optional: b"], [])
    both = editing.make_optional(newer, C)
    assert difference(newer, both)[:2] == (["Optional: c", "Transition: a → d, if a is x"], [])
    assert editing.make_optional(both, B) == both


def test_a_drawn_pathway_is_simulated_with_the_waits_that_are_set():
    log = simulate(editing.set_times(pathway_of("start > a; a > b; b > c; c > end"), 3, 48 * HOUR, 0), 200)
    waits = np.median(np.diff(log.start.reshape(-1, 3)), axis=0) / HOUR
    assert waits == pytest.approx([48, 0.5], rel=0.15)


def test_the_bounds_of_background_care_follow_a_renamed_step():
    pathway = replace(BASE, background=(Background(("pulse",), ("a",), ("d",)),))
    assert editing.rename_step(pathway, D, "n").background == (Background(("pulse",), ("a",), ("n",)),)
