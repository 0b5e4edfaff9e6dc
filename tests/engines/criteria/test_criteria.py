import random
from dataclasses import replace
from typing import Literal

import numpy as np
import pytest

from careweb.errors import Refusal
from mining.engines.criteria import base
from mining.engines.criteria.base import Criterion, Visibility, parse_criterion
from mining.engines.criteria.cases import LogCases
from mining.engines.criteria.logic import meeting_all
from mining.engines.criteria.packing import pack_columns
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.free_text import is_free_text
from mining.engines.time_units import HOUR
from tests.engines.criteria import reference

LACTATE = {"kind": "event", "activities": ["Lactate"]}
DRUG = {"kind": "between", "after": {"activities": ["Triage"]}, "then": {"activities": ["Drug"]}}
RESEARCHER = Visibility(attributes=["age"], withheld={"result": ["sinus"], "resource": []}, dates=False)


def negated(*criteria):
    return {"kind": "not", "criteria": list(criteria)}


@pytest.mark.parametrize("seed", range(4))
def test_criteria_agree_with_a_plain_reading(seed):
    draw = random.Random(seed)
    log = reference.random_log(draw)
    cases, telling = LogCases(log, reference.ZONE), 0
    for _ in range(150):
        asked = reference.random_criterion(draw)
        criterion, expected = parse_criterion(asked), reference.expected(asked, log)
        assert criterion.evaluate(cases).tolist() == expected, asked
        assert meeting_all(criterion.steps, cases).tolist() == expected, asked
        assert parse_criterion(criterion.model_dump(mode="json", exclude_defaults=True)) == criterion
        assert criterion.words() == criterion.describe(Visibility())
        telling += 0 < sum(expected) < len(expected)
        if asked["kind"] == "between":
            for case, time in enumerate(criterion.timing(cases).times / HOUR):
                found = reference.hours_between(asked, reference.events_of(log, case))
                found.sort(key=lambda it: (not it[0], it[1] is None))
                assert (None if np.isnan(time) else time) == (found[0][1] if found else None), asked
    assert telling > 90


def matching(results, **asked):
    log = EventLog.of({text: [Event("Lactate", 0, result=text)] for text in results})
    found = parse_criterion(LACTATE | {"result": asked}).evaluate(LogCases(log, "UTC"))
    return [text for text, is_met in zip(results, found, strict=True) if is_met]


def test_a_limit_matches_only_where_it_is_certain_and_the_rest_is_counted():
    results = ["<5", ">90", "4", "1,234", "clotted", ""]
    assert matching(results, minimum=4) == [">90", "4"]
    assert matching(results, maximum=5) == ["<5", "4"]
    assert matching(results, minimum=1, maximum=2000) == ["4", "1,234"]
    log = EventLog.of({text: [Event("Lactate", 0, result=text)] for text in results})
    (note,) = parse_criterion(LACTATE | {"result": {"minimum": 4}}).notes(LogCases(log, "UTC"))
    assert note.startswith("3 results of “Lactate” cannot be compared")


def test_results_in_several_units_are_not_compared_until_one_is_chosen():
    results = ["120 mg/L", "12 mg/dL", "130mg/l", "140"]
    with pytest.raises(Refusal, match="several units: “mg/l”, “mg/dL”"):
        matching(results, minimum=100)
    assert matching(results, minimum=10, unit="mg/L") == ["120 mg/L", "130mg/l"]


def test_a_range_that_a_researcher_may_ask_tells_nothing_of_free_text():
    texts = ["00012345", "12 Jan", "2024-01-03", "3.1.2024", "5 Elm Street", "7 ", "0612345678", "5\n"]
    assert all(is_free_text(text, ()) for text in texts if text != "7 ")
    assert matching(texts, minimum=0) == ["7 "]
    for asked in ({"minimum": 12345678}, {"values": ["Smith"]}, {"maximum": 9, "plain_numbers": True}):
        assert not RESEARCHER.allows(parse_criterion(LACTATE | {"result": asked}).reveals)
    assert RESEARCHER.allows(
        parse_criterion(LACTATE | {"result": {"values": ["sinus", "<5"], "minimum": 1}}).reveals
    )


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (LACTATE | {"result": {"minimum": 4}}, "Has “Lactate” with a result of at least 4"),
        (
            LACTATE | {"result": {"above": 2}, "which": "last"},
            "The last “Lactate” is one with a result above 2",
        ),
        (negated(LACTATE), "Lacks “Lactate”"),
        (negated(LACTATE | {"resources": ["Lab"]}), "Has no “Lactate” by “Lab”"),
        (LACTATE | {"kind": "count", "minimum": 3}, "Has “Lactate” at least 3 times"),
        (DRUG | {"within": 28, "unit": "days", "which": "any"}, "“Drug” at most 28 d after any “Triage”"),
        (DRUG | {"opens": -1, "within": 1}, "“Drug” from 1 h before to 1 h after “Triage”"),
        (
            DRUG | {"any_time_before": True, "within": 3},
            "“Drug” at most 3 h after “Triage”, or at any time before it",
        ),
        (DRUG | {"over": 1, "never": "include"}, "“Drug” more than 1 h after “Triage”, or never"),
        (DRUG | {"never": "only"}, "No “Drug” after “Triage”"),
        (
            {"kind": "start_time", "from_time": "22:00", "to_time": "06:00"},
            "First event between 22:00 and 06:00",
        ),
        (
            {"kind": "any", "criteria": [LACTATE, DRUG]},
            "Any of these: Has “Lactate”; Has “Triage”, then “Drug”",
        ),
    ],
)
def test_words(asked, words):
    assert parse_criterion(asked).words() == words


@pytest.mark.parametrize(
    "asked",
    [
        {"kind": "attribute", "name": "name", "values": ["SECRET"]},
        LACTATE | {"attribute": {"name": "note", "values": ["SECRET"]}},
        LACTATE | {"resources": ["SECRET"]},
        DRUG | {"then": {"result": {"values": ["SECRET"]}}},
        DRUG | {"after": {"hours": {"from_time": "17:00"}}},
        {"kind": "start_time", "from_time": "17:00"},
        {"kind": "period", "first_day": "2024-02-17"},
    ],
)
def test_what_a_researcher_may_not_see_is_known_and_unsaid_at_any_depth(asked):
    for nested in (asked, negated(asked), {"kind": "any", "criteria": [LACTATE, negated(LACTATE, asked)]}):
        criterion = parse_criterion(nested)
        assert not RESEARCHER.allows(criterion.reveals)
        assert "SECRET" in criterion.words() or "17" in criterion.words()
        assert "SECRET" not in criterion.describe(RESEARCHER) and "17" not in criterion.describe(RESEARCHER)


def nest(depth):
    asked = LACTATE
    for _ in range(depth):
        asked = negated(asked)
    return asked


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (nest(5000), "nested at most 4 deep"),
        (negated(*[negated(*[LACTATE] * 20)] * 20), "at most 250 criteria"),
        ({"kind": ["event"]}, "needs a “kind”"),
        (negated(), "Add a criterion"),
        (LACTATE | {"result": {"least": 4}}, "“result.least” of a criterion “event”"),
        (LACTATE | {"result": {"above": 4, "maximum": 4}}, "lower bound is above"),
        (LACTATE | {"activities": ["\0"]}, "NUL"),
        (DRUG | {"then": {}}, "Choose an activity"),
        (DRUG | {"never": "only", "within": 1}, "Remove the bounds"),
        ({"kind": "start_time", "from_time": "22:00Z"}, "hospital’s time zone"),
    ],
)
def test_nonsense_is_refused_in_words(asked, message):
    with pytest.raises(ValueError, match=message):
        parse_criterion(asked)


def test_activities_are_found_and_renamed_at_any_depth():
    criterion = parse_criterion(
        negated(LACTATE, DRUG | {"then": {"activities": ["drug"], "resources": ["drug"]}})
    )
    renamed = criterion.renamed({"drug": "Drug"})
    assert renamed.named_activities == {"Lactate", "Triage", "Drug"}
    assert renamed.criteria[1].then.resources == ("drug",)


def test_a_new_criterion_is_one_class(monkeypatch):
    monkeypatch.setattr(base, "KINDS", dict(base.KINDS))

    class Single(Criterion):
        kind: Literal["single"] = "single"

        def evaluate(self, cases):
            return cases.lengths == 1

    log = EventLog.of({"one": [Event("A", 0)], "two": [Event("A", 0), Event("A", 1)]})
    assert parse_criterion(negated({"kind": "single"})).evaluate(LogCases(log, "UTC")).tolist() == [
        False,
        True,
    ]


def test_stored_columns_hold_no_text_of_a_case_that_was_taken_out():
    log = EventLog.of({"kept": [Event("A", 0)], "erased": [Event("A", 0)]})
    log = replace(log, event_attributes={"note": TextColumn.of(["KEPT", "ERASED"])}).take([0])
    stored = b"".join(data for _, data in pack_columns(log, np.zeros(1, np.int64)))
    assert b"KEPT" in stored and b"ERASED" not in stored
