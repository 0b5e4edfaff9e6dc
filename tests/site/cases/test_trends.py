"""A case's results are drawn as they were recorded, and its attributes are put in order."""

import random

import pytest
from django.template.loader import render_to_string
from lxml import html

from mining.cases.services.attributes import arranged
from mining.cases.services.cases import ShownEvent
from mining.cases.trends import MAX_DRAWN, MAX_POINTS, result_trends
from mining.engines.logs.activities.settings import ReferenceRange
from mining.engines.time_units import DAY, HOUR
from mining.engines.words import WholeDays


def shown(*rows, **same):
    return [
        ShownEvent(index, name, at, None, result, "", None, **same)
        for index, (name, at, result) in enumerate(rows)
    ]


def test_units_are_never_pooled_and_texts_stay_texts():
    results = ["5.1 mmol/L", "18 mg/dL", "<0.5 MMOL/L", "<b>clotted", "<b>clotted", "lost"]
    events = shown(*(("Lactate", at * HOUR, result) for at, result in enumerate(results)))
    trends = result_trends(events, {"Lactate": ReferenceRange(high=2)})
    assert [(it.unit, it.summary, it.band) for it in trends.drawn] == [
        ("mmol/L", "5.1, then <0.5", None),
        ("mg/dL", "18", None),
    ]
    assert [point.result.is_exact for point in trends.drawn[0].points] == [True, False]
    page = html.fromstring(render_to_string("cases/trends.html", {"trends": trends}))
    assert page.xpath("string(//dd)") == "<b>clotted (2 times, from 3 h), then lost (at 5 h)"


def test_points_keep_their_order_and_their_side_of_the_range():
    draw = random.Random(1)
    for count in (1, 3, 70, 2000):
        values = [draw.randrange(200) for _ in range(count)]
        events = shown(*(("CRP", at * at * HOUR, str(value)) for at, value in enumerate(values)))
        trends = result_trends(events, {"CRP": ReferenceRange(low=20.5, high=99.5)}, marked={count // 2})
        (trend,) = trends.drawn
        points, (top, height) = trend.points, trend.band
        assert min(count, MAX_POINTS) <= len(points) <= MAX_POINTS + 3
        assert [it.x for it in points] == sorted(it.x for it in points)
        assert {min(values), max(values)} <= {it.result.value for it in points}
        assert [it.result.event.index for it in trend.labelled if it.is_marked] == [count // 2]
        for point in points:
            value = values[point.result.event.index]
            assert (point.y < top, point.y > top + height) == (value > 99.5, value < 20.5)
            assert 0 <= point.x <= 100 and 0 <= point.y <= 100


@pytest.mark.parametrize(
    ("activity", "result", "title"),
    [
        ("Vancomycin", "1,000 mg", "Doses"),
        ("Noradrenaline", "0.2 mcg/kg/min", "Doses"),
        ("Prescription: Saline", "500 mL", "Doses"),
        ("Urine output", "500 mL", "Results"),
        ("Birth weight", "3400 g", "Results"),
        ("CRP", "12 mg/L", "Results"),
        ("Drug: Vancomycin trough", "12 mg/L", "Results"),
        ("Drug level: Lithium", "0.8", "Results"),
    ],
)
def test_a_dose_is_not_called_a_result(activity, result, title):
    assert result_trends(shown((activity, 0, result)), {}).title == title


def test_tests_are_drawn_before_doses_and_fluids_last():
    events = shown(("Drug: Saline", 0, "500 mL"), ("Drug: Heparin", 0, "5000 units"), ("CRP", 0, "4 mg/L"))
    trends = result_trends(events, {})
    assert [it.name for it in trends.drawn] == ["CRP", "Drug: Heparin", "Drug: Saline"]
    text = render_to_string("cases/trends.html", {"trends": trends})
    assert (text.count("1 dose"), text.count("1 result"), trends.title) == (2, 1, "Results and doses")


def test_dates_stay_dates():
    events = shown(("CRP", WholeDays(0), "4"), ("CRP", WholeDays(DAY), "9"), date_only=True)
    assert [label for _, label in result_trends(events, {}).ticks] == ["0", "1 d"]


def test_the_test_of_a_reason_is_drawn_among_many():
    trends = result_trends(
        shown(*((f"Test {number}", 0, "1") for number in range(20))), {}, first={"Test 17"}
    )
    assert (trends.drawn[0].name, len(trends.drawn), len(trends.others)) == (
        "Test 17",
        MAX_DRAWN,
        20 - MAX_DRAWN,
    )


def test_attributes_of_a_reason_come_first_and_identifiers_are_folded():
    facts = {
        "Age": "55",
        "Low pressure": "true",
        "MRN": "4410297",
        "Septic": "Yes",
        "Variant": "7",
        "X": "no",
    }
    about = arranged(list(facts.items()), ["Low pressure", "Hidden"], useful={"Age", "MRN"})
    assert about == (
        [("Low pressure", "true")],
        [("Age", "55")],
        [("MRN", "4410297"), ("Variant", "7")],
        ["Septic"],
        ["X"],
    )
