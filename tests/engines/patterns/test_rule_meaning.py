"""Rules that clingo accepts, but that would mean something other than they say."""

import pytest

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns.asp.bundle import bundle_files
from mining.engines.patterns.asp.rules import read_rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.time_units import DAY, HOUR
from tests.engines.patterns.reference import Raw
from tests.engines.patterns.stock_clingo import patterns_as_terms, patterns_from_bundle

RESULTS = {"CRP": "<5", "Troponin": ">50000", "Lactic acid": "2.4", "Culture": "no growth"}
STAY = [Event(name, at * HOUR, None, result) for at, (name, result) in enumerate(RESULTS.items())]
LOG = EventLog.of({"1": [*STAY, Event("Home", 30 * DAY)]})
ON_CLAIMS = {
    ":- pat(_,E), item_is(E,N03AG01).": "is a variable, and stands for any code. Write n03ag01",
    ':- pat(_,E), item_is(E,"N03AG01").': "with no quotes or dot: n03ag01",
    'a(P) :- disease(P,_,C), is_a(C,(g41;"G40.3")).': "with no quotes or dot: g403",
    'b(D) :- cip_atc(D,A), A != "N03AX14".': "n03ax14",
    'list("N03AX09").': "n03ax09",
    "c(D) :- cip_atc(D,A), list(A).": None,
    ":- pat(_,deliv(N03AF01,_,_)).": "Write n03af01",
    ':- pat(_,E), item_group(E,"438").': "without quotes: 438",
    ":- pat(_,n03ag01).": "No item is n03ag01",
    "d(P) :- deliv(P,T,_,_), T > -30*day.": "Nothing gives day a value",
    ":- #count { P : support(P) } < threshold.": "Nothing gives threshold a value",
    'e(P) :- deliv(P,T,"N03AG01",Q), cip_atc(_,A), A < n04, T > -th, Q*1000 > 5.': None,
}
ON_A_LOG = {
    "a(P) :- activity(P,T,_), T < week.": "Nothing gives week a value",
    "b(P) :- activity(P,T,_), T*1000 < 3600000.": "can pass 2,147,483,647",
    "wait(P,T-U) :- activity(P,T,_), activity(P,U,_).": None,
    "c(P) :- wait(P,W), V = W, V*V > 4.": "can pass 2,147,483,647",
    "d(P) :- result(P,_,_,R), R*100000 > 4.": "can pass 2,147,483,647",
    "e(P) :- activity(P,T,_), T < 30000*day.": "can pass 2,147,483,647",
    'f(P) :- activity(P,T,_), T < "2024-03-01".': "is text, and a number is needed",
    'g(P) :- result(P,_,_,R), R > "2.5".': "is text, and a number is needed",
    "h(P) :- activity(P,_,CRP).": 'Write "CRP", in quotes',
    "i(P) :- activity(P,_,lactic_acid).": 'in quotes: "Lactic acid"',
    ':- pat(_,"Troponine").': 'Did you mean "Troponin"',
    "j(P) :- result(P,_,_,positive).": 'Write text in quotes: "positive"',
    'm(P) :- result(P,_,"Lactic acid",R), R*10 > 24.': "R is a result that can have decimals",
    "value(P,R) :- result(P,_,_,R).": None,
    "peak(M) :- M = #max { V : value(_,V) }.": "V is a result that can have decimals",
    'o(P) :- result(P,_,"CRP",R), R*10 > 24.': None,
    "p(M*1000) :- M = #max { T : activity(_,T,_) }.": "can pass 2,147,483,647",
    "#const fortnight = 14*day. k(P) :- activity(P,T,_), T/60*1000 < fortnight.": None,
    'l(P) :- activity(P,_,A), A != "Surgery". n(0). n(X*2+1) :- n(X), X < 9.': None,
}


@pytest.mark.parametrize("on_a_log", [False, True])
def test_each_mistake_is_named_on_its_line_and_sound_rules_pass(on_a_log):
    lines, predicates = ON_CLAIMS, Predicates.of_claims(True)
    if on_a_log:
        lines, predicates = ON_A_LOG, EventLogInput(LOG, LogQuery(rules="a.")).predicates
    with pytest.raises(BadRules) as refusal:
        read_rules("\n".join(lines), predicates)
    for number, (rule, expected) in enumerate(lines.items(), 1):
        said = " ".join(message for line, message in refusal.value.problems if line == number)
        assert expected in said if expected else not said, rule


def test_the_quantities_of_claims_decide_whether_a_product_can_wrap_round():
    claims = Raw([("p", 25, "21", 5_000)], [("p", 0, "I10"), ("p", 30, "G40")]).claims()
    query = ClaimsQuery.checked({"outcome": ["G40"], "window": 10, "rules": "a."})
    predicates, rule = ClaimsInput(claims, query).predicates, "big(P) :- deliv(P,_,_,Q), Q*{} > 5."
    read_rules(rule.format(400_000), predicates)
    with pytest.raises(BadRules, match="can pass"):
        read_rules(rule.format(500_000), predicates)


def test_numbers_past_32_bits_are_refused_in_any_base():
    with pytest.raises(BadRules) as refusal:
        read_rules(
            f"a(0x100000001).\na(0o40000000001).\na(0b1{'0' * 32}).\na(0xff).", Predicates.of_logs(False)
        )
    assert [line for line, _ in refusal.value.problems] == [1, 2, 3]


def test_text_is_neither_above_nor_below_a_number(tmp_path):
    rules = """
    value(P,T,A,R) :- result(P,T,A,R).
    seq(P,T,high(A)) :- result(P,T,A,R), R > 100.
    seq(P,T,low(A)) :- result(P,T,A,R), R <= 100.
    seq(P,T,not_high(A)) :- result(P,T,A,R), not 100 < R.
    seq(P,T,above_crp(A)) :- value(P,T,A,R), value(P,_,"CRP",S), R > S.
    """
    found = find_patterns(EventLogInput(LOG, LogQuery(rules=rules, min_support=1, max_length=1)))
    assert set(pattern_table(found)["pattern"]) == {
        'high("Troponin")', 'above_crp("Troponin")', 'low("CRP")', 'low("Lactic acid")',
        'not_high("CRP")', 'not_high("Lactic acid")', 'not_high("Culture")',
    }  # fmt: skip
    rules = ":- pat(_,A), result(_,_,A,R), R > 100."
    found = find_patterns(EventLogInput(LOG, LogQuery(rules=rules, min_support=1, max_length=1)))
    assert set(pattern_table(found)["pattern"]) == {"CRP", "Lactic acid", "Culture", "Home"}
    files = bundle_files(found.mining_input, found.rules, found.sequences)
    assert patterns_from_bundle(files, tmp_path) == patterns_as_terms(found)


def items_found(log, rules):
    found = find_patterns(EventLogInput(log, LogQuery(rules=rules, min_support=1, max_length=1)))
    return set(pattern_table(found)["pattern"])


def test_a_result_is_compared_before_it_is_rounded():
    values = ["1.4", "1.6", "2", "2.2", "2.4", "2.5", "2.6", "-0.4"]
    log = EventLog.of({"1": [Event(value, at * HOUR, result=value) for at, value in enumerate(values)]})
    checks = {
        "R > 2": lambda it: it > 2,
        "R >= 2": lambda it: it >= 2,
        "not R <= 2": lambda it: it > 2,
        "0 <= R < 2": lambda it: 0 <= it < 2,
        "3 > R": lambda it: it < 3,
        "R = 2": lambda it: it == 2,
        "R != 2": lambda it: it != 2,
        "V = R, V > 2": lambda it: it > 2,
        "result(P,T,A,2)": lambda it: it == 2,
        "listed(R)": lambda it: it == 2,
        "not listed(R)": lambda it: it != 2,
        "limit(L), R > L": lambda it: it > 2,
        "own(A,V), V > 2": lambda it: it > 2,
        'own("2.2",V), R > V': lambda it: it > 2.2,
        "#count { V : own(_,V), V > R } = 2": lambda it: it == 2.4,
        "1 { result(P,U,B,V) : V < R } 1": lambda it: it == 1.4,
        "V <= R : own(_,V)": lambda it: it == 2.6,
        "milli_result(P,T,A,N), N*2 > 4500": lambda it: it > 2.25,
    }
    rules = "listed(2;7). limit(2). own(A,R) :- result(_,_,A,R)."
    rules += "".join(f"seq(P,T,c({at},A)) :- result(P,T,A,R), {text}." for at, text in enumerate(checks))
    assert items_found(log, rules) == {
        f'c({at},"{it}")' for at, holds in enumerate(checks.values()) for it in values if holds(float(it))
    }


def test_a_total_that_would_wrap_round_is_refused():
    log = EventLog.of({"1": [Event("Count", at * HOUR, result="900000000") for at in range(3)]})
    rule = "\nseq(P,0,big) :- patient(P), S = #sum {{ R/{},T : result(P,T,_,R) }}, {} > 0."
    assert items_found(log, rule.format(2, "S")) == items_found(log, rule.format(1000, "S*100")) == {"big"}
    for divisor, term, limit in ((1, "S", "2,000,000,000"), (100, "S*100", "10,000,000")):
        with pytest.raises(BadRules, match=f"Line 2: This total can pass {limit},"):
            items_found(log, rule.format(divisor, term))
