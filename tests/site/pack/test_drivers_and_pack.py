"""Drivers, adjusted outcomes and the pack, against counts taken from a synthetic unit's own rows."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.shapes import VITAL_SIGNS, intensive_care
from mining.actions.services import actions
from mining.anomaly.services import adjusted_outcomes
from mining.anomaly.services.outcomes import Outcome
from mining.datasets.services.logs.columns import VersionCases
from mining.engines.indicators.definition import Indicator
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.stats.disclosure import Disclosure
from mining.engines.time_units import DAY, MINUTE
from mining.engines.words import part_of_whole
from mining.indicators.services import indicators
from mining.models.actions import Action
from mining.models.indicators import SavedIndicator
from mining.pathways.services.timing import Timing
from mining.review.services import verdicts
from tests.site.api.client import Api
from tests.site.leaks import A_DATE, all_text
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, YEAR, client_of

PAIR = {"after": {"activities": ["Triage"]}, "then": {"activities": ["Antibiotics"]}}
SLOW, RARE = f"Slow {MARKUP}", "Rare team"


def patients():
    """One team is slow, and so are mild patients. They lose their time before the blood test."""
    random, first = np.random.default_rng(1), int(datetime(YEAR, 1, 1, 12, tzinfo=UTC).timestamp()) * 10**6
    for number in range(600):
        team = RARE if number < 3 else str(random.choice(["North", "South", SLOW]))
        is_mild = random.random() < 0.5
        is_late = bool(random.random() < 0.1 + 0.4 * (team == SLOW) + 0.35 * is_mild)
        blood, start = int(random.integers(10, 30)) + 100 * is_late, first + number * 2 // 3 * DAY
        yield SimpleNamespace(
            **{"name": f"{IDENTIFIER}-{number}", "team": team, "is_mild": is_mild, "is_late": is_late},
            **{"blood": blood, "start": start, "day": datetime.fromtimestamp(start / 10**6, UTC).date()},
            severity=f"{PRIVATE} {'mild' if is_mild else 'severe'}",
            sent_by="GP" if is_mild == (random.random() < 0.8) else "Ambulance",
            breach=str(is_late),
        )


PATIENTS = list(patients())


def misses_among(some):
    some = list(some)
    return sum(it.is_late for it in some), len(some)


def add_indicator(ward, log, name, /, **measure):
    definition, new = Indicator.checked({"measure": measure}), SavedIndicator(dataset=log)
    return indicators.save(actor=ward.admin, indicator=new, name=name, definition=definition)


@pytest.fixture
def indicator(ward):
    def events(it):
        minutes = {"Triage": 0, "Blood": it.blood, "Antibiotics": it.blood + 20, "Discharge": 600}
        return [Event(step, it.start + at * MINUTE) for step, at in minutes.items()]

    log = EventLog.of({it.name: events(it) for it in PATIENTS})
    by_name = {it.name: vars(it) for it in PATIENTS}
    columns = ("team", "severity", "sent_by", "breach")
    attributes = {name: TextColumn.of([by_name[it][name] for it in log.case_ids]) for name in columns}
    dataset = ward.add_log(replace(log, case_attributes=attributes), shared=["team", "sent_by", "breach"])
    return add_indicator(ward, dataset, "In an hour", kind="in_time", within=1, **PAIR)


def test_drivers_are_the_planted_ones_and_lead_to_their_patients(ward, indicator):
    api, client = Api(ward.physician), client_of(ward.physician)
    found = api("get", "indicator_drivers", indicator.pk)
    factors = {it["title"]: it for it in found["factors"]}
    standing = {name: it["standing"] for name, it in factors.items() if it["standing"] != "unrelated"}
    assert standing == {"team": "driver", "severity": "driver", "sent_by": "explained"}
    assert found["hindsight"] == ["breach"]
    page = client.get(ward.url("indicator:drivers", indicator.pk)).text
    assert MARKUP not in page
    for level in factors["severity"]["levels"]:
        own = [it for it in PATIENTS if it.severity == level["name"]]
        assert (level["misses"], level["patients"]) == misses_among(own)
        assert part_of_whole(*misses_among(own)) in factors["severity"]["sentence"]
        assert level["text"] in page
        asked = {"factor": "attribute:severity", "level": level["level"]}
        listed = api("get", "driver_patients", indicator.pk, page_size=600, **asked)["results"]
        expected = {it.name: (it.is_late, (it.blood + 20) * 60) for it in own}
        assert {it["case"]: (it["is_miss"], it["wait"]) for it in listed} == expected
        rows = client.get(ward.url("indicator:driver_patients", indicator.pk), asked).context["page"]
        assert rows.paginator.count == len(own)
    assert api.send("get", "driver_patients", indicator.pk, **asked | {"level": 9}).status_code // 100 == 4

    units = {it["name"]: it for it in found["funnel"]["units"]}
    assert [name for name, it in units.items() if it["side"] > 0] == [SLOW]
    for name, unit in units.items():
        assert (unit["misses"], unit["patients"]) == misses_among(it for it in PATIENTS if it.team == name)
    step = found["delay"]["steps"][0]
    means = [60 * mean(it.blood for it in PATIENTS if it.is_late == side) for side in (True, False)]
    assert step["title"] == "waiting for “Blood”"
    assert [step["of_misses"], step["of_others"]] == pytest.approx(means)


def test_a_long_stay_is_put_down_to_where_it_was_spent_and_not_to_its_end(ward):
    def events(is_long):
        hours = [("Triage", 0, 0), ("Surgery", 1, 2 + 6 * is_long), ("Ward", 9, 9)]
        hours.append(("Release", 20 + 24 * is_long, 20 + 24 * is_long))
        return [Event(step, *(PATIENTS[0].start + 60 * it * MINUTE for it in at)) for step, *at in hours]

    log = ward.add_log(EventLog.of({str(case): events(case < 10) for case in range(40)}))
    found = Api(ward.physician)("get", "indicator_drivers", add_indicator(ward, log, "Stay", kind="stay").pk)
    parts = {it["title"]: (it["of_misses"] - it["of_others"]) / 3600 for it in found["delay"]["steps"]}
    assert parts == {"after “Ward”": 24, "during “Surgery”": 6, "after “Surgery”": -6}
    assert found["delay"]["sentence"].endswith("all was spent after “Ward”.")


def test_the_drivers_of_a_stay_say_how_long_a_miss_is_and_take_no_dose_unit_for_a_team(ward):
    start = PATIENTS[0].start
    log = EventLog.of(
        {f"{it:02}": [Event("In", start), Event("Out", start + it * DAY)] for it in range(1, 41)}
    )
    columns = {"dose_unit": ["mg", "mL"] * 20, "ward": ["East", "East", "West", "West"] * 10}
    log = replace(log, case_attributes={name: TextColumn.of(values) for name, values in columns.items()})
    indicator = add_indicator(ward, ward.add_log(log), "Stay", kind="stay")
    page = client_of(ward.physician).get(ward.url("indicator:drivers", indicator.pk))
    assert "Here that is 31 d or more." in " ".join(page.text.split())
    assert page.context["funnel"].title == "ward"


def test_researchers_get_shared_attributes_and_no_exact_count(ward, indicator):
    response = Api(ward.researcher).send("get", "indicator_drivers", indicator.pk)
    found, page = response.json(), client_of(ward.researcher).get(ward.url("indicator:drivers", indicator.pk))
    assert {it["factor"] for it in found["factors"]} <= {
        "attribute:team",
        "attribute:sent_by",
        "workload:workload",
    }
    levels = [*found["funnel"]["units"], *(level for it in found["factors"] for level in it["levels"])]
    assert {(it["patients"] % 10, it["misses"] % 10, it["adjusted"]) for it in levels} == {(0, 0, None)}
    assert not re.search(f"{PRIVATE}|{RARE}|Day of the week", response.text + all_text(page))


def test_every_kind_of_indicator_has_a_page_and_a_place_in_the_pack(ward, indicator):
    client, measures = client_of(ward.admin), {"time": PAIR, "stay": {}, "volume": {}}
    measures["count"] = {"events": {"activities": ["Blood"]}}
    expected = {"time": "waiting for “Blood”", "volume": "has no misses"}
    for kind, more in measures.items():
        pk = add_indicator(ward, indicator.dataset, kind, kind=kind, **more).pk
        assert expected.get(kind, "too few misses") in client.get(ward.url("indicator:drivers", pk)).text
    summary = client.get(ward.url("pack")).context["sections"][0]
    assert [row[0] for row in summary.rows] == ["In an hour", *measures]


def test_the_misses_are_compared_on_the_pathway(ward, indicator):
    client, address = client_of(ward.researcher), ward.url("indicator:drivers", indicator.pk)
    assert "Start a pathway study" in client.get(address).text
    ward.study("pathway", indicator.dataset)
    link = re.search(r'href="([^"]+)">Compare the misses', client.get(address).text)[1]
    page, (late, everyone) = client.get(link), misses_among(PATIENTS)
    assert page.context["sizes"] == (late, everyone - late)


def test_outcomes_lose_a_difference_that_severity_explains(ward, indicator, monkeypatch):
    version = indicator.dataset.version
    by_name = {it.name: it for it in PATIENTS}
    in_order = [
        by_name[it]
        for it in version.traces.order_by("case__pseudonym").values_list("case__identifier", flat=True)
    ]
    late = np.array([it.is_late for it in in_order])
    chosen = {it.name for it in [it for it in PATIENTS if it.is_mild][::2]}  # Positions differ in each run.
    mild = np.flatnonzero([it.name in chosen for it in in_order])
    monkeypatch.setattr(adjusted_outcomes, "groups_of", lambda run: [("Flagged", mild)])
    run = SimpleNamespace(version=version, study=SimpleNamespace(dataset=indicator.dataset))
    found = adjusted_outcomes.adjusted(ward.physician, run, Outcome("Late", "share", late, late | True))
    assert set(found.factors) == {"team", "severity"}
    observed, _, difference = found.rows["Flagged"]
    assert observed.value == late[mild].mean()
    assert difference.low < 0 < difference.high < late[mild].mean() - np.delete(late, mild).mean()


def test_the_pack_tells_its_period_and_holds_no_patient(ward, indicator):
    log, client = indicator.dataset, client_of(ward.physician)
    own = [it for it in PATIENTS if (it.day.year, it.day.month > 9) == (YEAR, True)]
    for it in [*own[:4], PATIENTS[0]]:
        case = log.cases.get(identifier=it.name)
        verdicts.give(actor=ward.physician, case=case, kind="care_problem", note=PRIVATE)
    days = {"started_on": date(YEAR, 11, 2), "due_on": date(YEAR, 12, 1)}
    about = {"title": f"Ask about {case.identifier}", "cause": PRIVATE, "cases": [case]}
    actions.save(actor=ward.physician, action=Action(dataset=log), owner=ward.physician, **days, **about)
    indicators.mark_change(actor=ward.admin, indicator=indicator, day=date(YEAR, 7, 1), note=PRIVATE)

    def sections(**query):
        return {it.title: it for it in client.get(ward.url("pack"), query).context["sections"]}

    usual, exact = sections(), sections(small=1)
    assert usual["Indicators"].header[1:3] == [f"Q4 {YEAR}", f"Q3 {YEAR}"]
    late, everyone = misses_among(own)
    assert usual["Indicators"].rows[0][1] == Disclosure().part_of_whole(everyone - late, everyone)
    assert exact["Indicators"].rows[0][1] == part_of_whole(everyone - late, everyone)
    assert [it["What review found"].rows[0][1] for it in (usual, exact)] == ["10 or fewer", "4"]
    assert {row[2] for row in exact["Where time goes"].rows} == {str(everyone)}
    assert usual["Actions"].rows == [["Ask about […]", "", "Test physician", f"1 Dec {YEAR}", "Overdue"]]
    slow = misses_among(it for it in PATIENTS if it.team == SLOW and it.day.year == YEAR)
    assert part_of_whole(*slow) in dict(exact["In an hour"].rows)["team"]
    assert exact["In an hour"].charts[0].table["period"][-1] == f"{YEAR}-12"
    marks = exact["In an hour"].charts[0].layout["shapes"]
    assert [it["x0"] for it in marks] == [(date(YEAR, 7, 1) - date(1970, 1, 1)).days]
    assert sections(period=str(YEAR))["Indicators"].header[1] == str(YEAR)

    file = all_text(Api(ward.physician).send("get", "pack", log.pk))
    assert "In an hour" in file
    assert not re.search("|".join(map(re.escape, [IDENTIFIER, PRIVATE, RARE, MARKUP, case.pseudonym])), file)
    page = client_of(ward.researcher).get(ward.url("pack"), {"small": 1})
    assert page.context["limit"] == 10
    assert not A_DATE.search(all_text(page))
    assert Api(ward.admin).send("get", "pack", log.pk, period="1900").status_code == 400


def test_vital_signs_divide_no_stay(ward):
    version = ward.add_log(intensive_care(8_000, lengths=(200, 400))).version
    ends = {wait.end for wait in Timing.of_log(VersionCases(version)).waits}
    assert "Extubation" in ends and not ends & VITAL_SIGNS.keys()
