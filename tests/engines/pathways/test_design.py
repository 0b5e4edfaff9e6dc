"""Soundness, edits, adopted exceptions and the comparison of versions."""

import pytest

from benchmarks.random_pathways import random_pathway
from careweb.errors import Refusal
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.deviations import deviations, ranked
from mining.engines.pathways.editor import editing
from mining.engines.pathways.editor.adoption import adopted, amendment_for
from mining.engines.pathways.editor.guard_text import read_guard
from mining.engines.pathways.editor.versions import difference
from mining.engines.pathways.model import END, TimeLimit
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness
from mining.engines.time_units import HOUR
from tests.engines.pathways.reference import log_of, pathway_of

BASE = pathway_of("start > a; a=x > b c; a=y > e; e > f; b c > d; f > d; d > end")
A, B, C, E, F, D = range(2, 8)


def fits(pathway, *cases):
    return align(pathway, log_of(*cases)).fits.tolist()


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
