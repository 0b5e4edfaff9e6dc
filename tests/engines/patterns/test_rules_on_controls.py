"""Users' rules give the controls the same windows and matches, whichever short cut is taken."""

import pytest

from mining.engines.patterns import comparison
from mining.engines.patterns.asp.examples import CLAIMS_EXAMPLES
from mining.engines.patterns.asp.rules import Rules, read_rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from tests.engines.patterns import reference

ALONE = """seq(P,T,drug(D)) :- deliv(P,T,D,_), not other(P,T,D).
other(P,T,D) :- deliv(P,T,D,_), deliv(P,T,C,_), C < D."""
TWO_PACKS = "no_event(P,T,E) :- event(P,T,E), #count { D : deliv(P,T,D,Q), Q > 1 } = 0."


def study(**given):
    query = ClaimsQuery(outcome=("G40",), window=10, min_support=2, max_length=2, permutations=99, **given)
    return find_patterns(ClaimsInput(reference.random_raw(1, patients=60).claims(), query))


def table(**given):
    found = pattern_table(study(**given))
    assert found["adjusted_odds_ratio"].n_unique() > 2
    return found


def test_only_rules_that_keep_to_one_day_are_applied_day_by_day():
    predicates = Predicates.of_claims(True)
    rules = {
        ALONE: True,
        TWO_PACKS: True,
        CLAIMS_EXAMPLES[5].rules: True,
        "seq(P,T,a) :- deliv(P,T,_,_), T > -30.": False,
        "seq(P,T,a) :- deliv(P,T,_,_), deliv(P,U,_,2).": False,
        "seq(P,T,a) :- deliv(P,T,_,_), not disease(P,T,g40).": False,
        "seq(P,T,D) :- deliv(P,T,D,_), used(D). used(D) :- deliv(_,_,D,2).": False,
        "seq(P,T,a) :- deliv(P,T,_,_). seq(0,-1,b).": False,
        "seq(P,T,a) :- deliv(P,T,_,_), chosen(P,T). chosen(0,-1).": False,
        "no_event(P,T,E) :- event(P,T,E), pat(1,E).": False,
    }
    # One parse for all: each starts a process. Every entry has a line, and its helpers' names, to itself.
    lines = [text.replace("\n", " ") for text in rules]
    statements = read_rules("\n".join(lines), predicates).statements
    for line, (text, expected) in enumerate(rules.items(), 1):
        own = Rules([it for it in statements if it.line == line])
        assert own.statements and own.keeps_to_one_day(predicates) == expected, text


@pytest.mark.parametrize("rules", [ALONE, TWO_PACKS])
def test_day_by_day_gives_what_grounding_every_window_gives(rules, monkeypatch):
    quick = table(rules=rules)
    monkeypatch.setattr(Rules, "keeps_to_one_day", lambda *_: False)
    assert table(rules=rules).equals(quick)


@pytest.mark.parametrize("reads_pattern", ["", ", pat(X,_)"])
def test_a_limit_on_steps_gives_the_estimates_of_the_same_setting(reads_pattern):
    rules = f"no_step(P,X,U,T) :- step(P,X,U,T), T - U > 3{reads_pattern}."
    assert table(rules=rules).equals(table(max_gap=3))


def test_rules_that_reach_a_limit_on_the_controls_leave_the_crude_figures(monkeypatch):
    def stopped(_):
        raise BadRules([(0, "clingo was stopped.")])

    monkeypatch.setattr(comparison, "custom_sequences", stopped)
    result = study(rules=ALONE)
    assert "not on their controls. clingo was stopped." in result.assessment.lines[0]
    assert pattern_table(result)["p_adjusted"].null_count() == len(result.patterns) > 0
