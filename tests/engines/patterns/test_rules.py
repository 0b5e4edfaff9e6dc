"""Users' own rules: the paper's listings, each route, and mistakes."""

import time
from itertools import pairwise

import pytest

from careweb.errors import Refusal
from mining.engines.patterns.asp import sandbox
from mining.engines.patterns.asp.bundle import bundle_files
from mining.engines.patterns.asp.examples import CLAIMS_EXAMPLES, LOG_EXAMPLES
from mining.engines.patterns.asp.rules import read_rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp.solving import Solver
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from tests.engines.patterns import reference
from tests.engines.patterns.stock_clingo import patterns_as_terms, patterns_from_bundle

RAW = reference.random_raw(7, patients=40)
SETTINGS = {"outcome": ["G40", "G41"], "atc": ["N03A"], "window": 10, "min_support": 2, "max_length": 3}
QUERY = ClaimsQuery.checked(SETTINGS)
# Guyet, Happe and Dauxais (2017), with the pool in brackets and the numbers scaled to these data.
PAPER = """
aed(CIP,AED):-cip_atc(CIP,AED),AED=(n03ax09;n03ax14;n03ax11;n03ag01;n03af01).
firstseizure(P,T) :- disease(P,T,D), is_a(D,(g40;g41)),
    #count{Tp: disease(P,Tp,Dp), is_a(Dp,(g40;g41)), Tp<T}=0.
seq(P,T,deliv(AED,Gr,1)):- deliv(P,T,CIP,Q), aed(CIP,AED), grs(CIP,Gr),
    generic(CIP), T<Ts, T>Ts-10, firstseizure(P,Ts).
seq(P,T,deliv(AED,Gr,0)):- deliv(P,T,CIP,Q), aed(CIP,AED), grs(CIP,Gr),
    not generic(CIP), T<Ts, T>Ts-10, firstseizure(P,Ts).
discr(T) :- support(T), not neg_support(T).
#const th=2.
:- { discr(T) } < th.
change(X) :- pat(X+1,deliv(AEDp,GRSp,Gp)), pat(X,deliv(AED,GRS,G)), Gp!=G.
:- #count{X:change(X)}!=1.
"""


def study(rules, progress=lambda share, stage: None, **settings):
    query = ClaimsQuery.checked(SETTINGS | settings | {"rules": rules})
    return find_patterns(ClaimsInput(RAW.claims(), query), progress)


def check(rules, route, expected, folder):
    findings = study(rules)
    table = pattern_table(findings)
    assert findings.route == route
    assert reference.counts_in(table) == expected != reference.expected(RAW, QUERY) and expected
    assert pattern_table(study(rules, route="full")).equals(table)
    files = bundle_files(findings.mining_input, findings.rules, findings.sequences)
    assert patterns_from_bundle(files, folder) == patterns_as_terms(findings)
    return findings


def test_the_papers_listings(tmp_path):
    """They leave out each window's first day, and drugs with no group."""
    pairs = [
        [{(day, item) for day, item in window if day not in (-10, -20) and item[2]} for window in pair]
        for pair in reference.windows(RAW, QUERY)
    ]
    check(PAPER, "counts", reference.expected(RAW, QUERY.model_copy(update={"switches": 1}), pairs), tmp_path)


def test_a_constraint_on_counts_does_not_shrink_the_family(tmp_path):
    expected = reference.expected(RAW, QUERY, allowed=lambda pattern, case, control: len(control) < 2)
    findings = check(":- #count { P : neg_support(P) } >= 2.", "counts", expected, tmp_path)
    assert len(findings.family) == len(study("").family)


def test_rules_that_narrow_matches(tmp_path):
    rules = """
    no_step(P,X,U,T) :- step(P,X,U,T), T-U > 4.  no_span(P,S,T) :- span(P,S,T), T-S > 6.
    large(P,T,A) :- deliv(P,T,D,Q), cip_atc(D,A), Q > 1.
    no_event(P,T,deliv(A,Gr,G)) :- event(P,T,deliv(A,Gr,G)), not large(P,T,A).
    """
    large = reference.windows(RAW, QUERY, counts=lambda quantity: quantity > 1)
    pairs = [
        [
            {e for e in events if any((day, item[1]) == (e[0], e[1][1]) for day, item in big)}
            for events, big in zip(*both, strict=True)
        ]
        for both in zip(reference.windows(RAW, QUERY), large, strict=True)
    ]
    limited = QUERY.model_copy(update={"max_gap": 4, "max_span": 6})
    check(rules, "candidates", reference.expected(RAW, limited, pairs), tmp_path)


def test_limits_that_ignore_the_pattern_take_no_search(monkeypatch):
    monkeypatch.delattr(Solver, "family")
    findings = study("no_step(P,X,U,T) :- step(P,X,U,T), T-U > 3. :- patlen(1).")
    assert pattern_table(findings).equals(pattern_table(study("", max_gap=3, min_length=2)))


def test_a_limit_on_matching_that_depends_on_the_pattern(tmp_path):
    rules = "no_step(P,X,U,T) :- step(P,X,U,T), T-U > 2, patlen(3)."
    short, tight = (
        reference.expected(RAW, QUERY.model_copy(update=change))
        for change in ({"max_length": 2}, {"min_length": 3, "max_gap": 2})
    )
    check(rules, "candidates", short | tight, tmp_path)


def test_rules_see_deliveries_of_any_drug_and_day():
    """Only those that they cannot be about are left out."""
    rules = "earlier(P) :- deliv(P,T,41,_), T < -10. seq(P,T,x) :- deliv(P,T,_,_), earlier(P)."
    first = {
        p: min(day for who, day, code in RAW.diagnoses if who == p and code.startswith(QUERY.outcome))
        for p, _, code in RAW.diagnoses
        if code.startswith(QUERY.outcome)
    }
    days = [(who, drug, day - first[who]) for who, day, drug, _ in RAW.deliveries if first.get(who, 0) >= 20]
    patients = {p for p, drug, day in days if drug == "41" and day < -10} & {
        p for p, drug, day in days if -10 <= day < 0
    }
    assert reference.counts_in(pattern_table(study(rules, task="frequent", min_support=1)))["x"] == (
        len(patients),
    )


def test_a_product_cannot_be_forbidden_within_a_broader_item():
    with pytest.raises(Refusal, match="21 is only part of an item"):
        study("", forbidden=["21"])
    assert not pattern_table(study("", forbidden=["21"], item="product"))["pattern"].str.contains("21").any()


def test_rules_that_read_embeddings(tmp_path):
    early = {
        p
        for case, _ in reference.windows(RAW, QUERY)
        for p, days in reference.embeddings(case, 3)
        if days[0] == -10
    }
    expected = reference.expected(RAW, QUERY, allowed=lambda pattern, case, control: pattern not in early)
    check(":- occ(_,1,-10).", "candidates", expected, tmp_path)


def test_rules_that_add_to_support_need_the_full_encoding(tmp_path):
    rules = "support(0) :- patlen(_). neg_support(P) :- patient(P), P > 0, support(P), patlen(1)."
    pairs = reference.windows(RAW, QUERY)
    expected = {}
    for pattern, (case, control) in reference.supports(pairs, 3).items():
        case, control = case | {0}, control | (case - {0} if len(pattern) == 1 else set())
        if len(case - control) >= 2:
            counts = (
                len(case - control),
                len(control - case),
                len(case & control),
                len(pairs) - len(case | control),
            )
            expected[" > ".join(item[0] for item in pattern)] = counts
    check(rules, "full", expected, tmp_path)
    with pytest.raises(Refusal, match="need at least"):
        study(rules, route="counts")


def test_choices_in_constraints_do_not_double_patterns(tmp_path):
    rules = "1 { twice(X) : pat(X,E), pat(X+1,E) }. { spare(1..2) }."
    expected = reference.expected(
        RAW, QUERY, allowed=lambda pattern, *_: any(a == b for a, b in pairwise(pattern))
    )
    check(rules, "counts", expected, tmp_path)


def test_own_items_in_both_windows():
    rules = "seq(P,T,A) :- deliv(P,T,D,_), cip_atc(D,A), is_a(A,n03)."
    by_class = reference.expected(RAW, QUERY.model_copy(update={"item": "atc5"}))
    for text in (rules, f"{rules} neg_{rules}"):
        assert reference.counts_in(pattern_table(study(text))) == {p.lower(): n for p, n in by_class.items()}


def test_the_worked_examples_are_sound():
    for examples, vocabulary in (
        (CLAIMS_EXAMPLES, Predicates.of_claims(True)),
        (LOG_EXAMPLES, Predicates.of_logs(True)),
    ):
        for example in examples:
            assert read_rules(example.rules, vocabulary), example.title


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("\nf(P) :- disease(P,T,D), is_a(D,g40;g41).", r"Line 2: .*brackets: is_a\(D,\(g40;g41\)\)"),
        ("a.\nb :- a\nc.", "Line 3: Syntax error"),
        ("a :- patlen(1)\n\n", "Line 1: Syntax error: unexpected end of the rules"),
        ("a.\n\nb(X) :- not patlen(X).", "Line 3: Nothing gives the variable X"),
        (":- suport(P).", "Line 1: Nothing defines suport/1. Did you mean support/1"),
        ("a :- drug(3400900000011).", 'write it in quotes: "3400900000011"'),
        ("a.\népi(1).", "Line 2: A character here is not ASP"),
        ('a.\n#include "rules.lp".', "Line 2: #include is not allowed"),
        ("a.\0", "NUL"),
        ("#script (python)\nprint(1)\n#end.", "Line 1: “#script .*is not allowed"),
        ("a(@f(1)).", "is not allowed"),
        ("#minimize { 1 : patlen(1) }.", "is not allowed"),
        ("pat(1,x).", "The study itself defines pat/2"),
        ("_usable(x).", "the study's own"),
        ("#const max_length = 9.", "settings give max_length"),
        ("seq(P,1,E) :- patient(P), pat(1,E).", "Sequences cannot depend on pat/2"),
        ("{ seq(0,-1,x) }.", "exactly one answer"),
        ("seq(0,f(1),x).", "T a whole number"),
        ("\n:- pat(_,deliv(A,_,_)), A+1 > 2.", r"Line 2: \(A\+1\) has no value"),
        ("a((-2147483647-1)/(-1)). :- a(0).", "crashed|has no value"),
        ("a(" + "f(" * 10_000 + "1" + ")" * 10_001 + ".", "deep nesting"),
    ],
    ids=lambda text: text[:25],
)
def test_mistakes_are_named(rules, message):
    with pytest.raises(BadRules, match=message):
        study(rules)


def test_runaway_rules_are_stopped(monkeypatch):
    with pytest.raises(BadRules, match="stopped after 1 s"):
        study("n(0). n(X+1) :- n(X).", time_limit=1)
    monkeypatch.setattr(sandbox, "MEMORY_BYTES", 150 << 20)
    with pytest.raises(BadRules, match="of memory"):
        study("n(1..1000000000).")


def test_cancelling_does_not_wait_for_clingo():
    def progress(share, stage):
        if "rules" in stage:
            raise InterruptedError

    began = time.monotonic()
    with pytest.raises(InterruptedError):
        study("n(0). n(X+1) :- n(X).", progress, time_limit=100)
    assert time.monotonic() - began < 50


def test_the_worker_cannot_open_a_file_even_past_the_check_on_text(tmp_path):
    (tmp_path / "own.lp").write_text("secret.")
    with pytest.raises(BadRules, match="could not be opened"):
        sandbox.solve(f'#include "{tmp_path}/own.lp".', ["0"], 10, lambda: None)
