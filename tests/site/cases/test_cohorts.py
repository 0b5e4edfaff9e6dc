import math
import random
from dataclasses import replace
from datetime import date

import pytest
from django.core.exceptions import PermissionDenied

from careweb.errors import Refusal
from mining.cases.services import attrition, claims, saved
from mining.cases.views.cohorts import count_context
from mining.datasets.services import datasets, restoring
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import load_log, moment
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cohorts import Condition, Definition, Wait
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.stats.disclosure import Disclosure
from mining.engines.time_units import DAY, HOUR
from mining.models.datasets import Cohort, Version
from mining.pathways.services import groups
from mining.studies.report.data import cohort_sections
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.claims import STUDY, add_claims
from tests.site.html_forms import form_with
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, YEAR, as_shown, client_of, marked_log, run_jobs

NEW_YEAR = (date(2024, 1, 1) - date(1970, 1, 1)).days * DAY


def save(ward, dataset, member=None, name="Chosen", **definition):
    actor = member or ward.researcher
    return saved.save_cohort(
        actor=actor, cohort=Cohort(dataset=dataset), name=name, definition=Definition(**definition)
    )


def study(ward, dataset, cohort):
    client, address = client_of(ward.researcher), ward.url("anomaly:new", dataset.pk)
    form = client.get(address, {"cohort": cohort.pk}).context["form"]
    assert client.post(address, as_shown(form)).status_code == 302
    run_jobs()
    return studies.runs_of(ward.researcher).latest("pk")


def test_counts_agree_with_a_plain_reading_of_each_rule(ward):
    draw = random.Random(1)
    cases = {
        str(case): [
            Event(draw.choice("ABCD"), NEW_YEAR + draw.randint(-3, 30) * HOUR)
            for _ in range(draw.randint(1, 5))
        ]
        for case in range(200)
    }
    ages = [draw.choice(["", "9", "40", "65.5", "unknown"]) for _ in cases]
    log = replace(EventLog.of(cases), case_attributes={"age": TextColumn.of(ages)})
    dataset = ward.add_log(log, shared=["age"])

    def day(events):
        return moment(events[0].start).astimezone(ward.hospital.zone).date()

    def at(events, time):
        return {event.activity for event in events if event.start == time}

    def names(events):
        return {event.activity for event in events}

    def hours(events, after, activity):
        call = next((event.start for event in events if event.activity == after), math.inf)
        later = [
            it.start for it in events if it.activity == activity and it.start >= call + (after == activity)
        ]
        return (later[0] - call) / HOUR if later else math.nan

    def waits(after="A", activity="B", **bounds):
        return {"waits": [Wait(after=after, activity=activity, **bounds)]}

    rules = [
        ({"first_day": date(2024, 1, 1)}, lambda events, age: day(events).year == 2024),
        ({"last_day": date(2024, 1, 1)}, lambda events, age: day(events) <= date(2024, 1, 1)),
        ({"conditions": [Condition(name="age", least=10)]}, lambda events, age: age in ("40", "65.5")),
        ({"conditions": [Condition(name="age", most=40)]}, lambda events, age: age in ("9", "40")),
        ({"conditions": [Condition(name="age", values=["unknown"])]}, lambda events, age: age == "unknown"),
        ({"has_all": ["A", "B"]}, lambda events, age: names(events) >= {"A", "B"}),
        ({"has_any": ["A", "B", "Z"]}, lambda events, age: names(events) & {"A", "B"}),
        ({"lacks": ["C", "Z"]}, lambda events, age: "C" not in names(events)),
        ({"starts_with": ["B"]}, lambda events, age: "B" in at(events, events[0].start)),
        ({"ends_with": ["A"]}, lambda events, age: "A" in at(events, events[-1].start)),
        ({"least_days": 0.5}, lambda events, age: events[-1].start - events[0].start >= 12 * HOUR),
        ({"most_days": 0}, lambda events, age: events[-1].start == events[0].start),
        ({"ignored": ["A", "D"]}, lambda events, age: names(events) - {"A", "D"}),
        (waits(), lambda events, age: hours(events, "A", "B") >= 0),
        (waits(over=5), lambda events, age: hours(events, "A", "B") > 5),
        (waits(within=0), lambda events, age: hours(events, "A", "B") == 0),
        (waits(over=120, within=600, unit="minutes"), lambda events, age: 2 < hours(events, "A", "B") <= 10),
        (waits("C", "C", within=0.5, unit="days"), lambda events, age: hours(events, "C", "C") <= 12),
        (
            waits(over=5, or_never=True),
            lambda events, age: "A" in names(events) and not hours(events, "A", "B") <= 5,
        ),
        (
            waits(or_never=True),
            lambda events, age: "A" in names(events) and math.isnan(hours(events, "A", "B")),
        ),
        (waits("A", "Z"), lambda events, age: False),
    ]
    for chosen in [
        *([rule] for rule in rules),
        *(draw.sample(rules[4:11], 2) + rules[:1] for _ in range(10)),
    ]:
        definition = Definition(**{key: value for fields, _ in chosen for key, value in fields.items()})
        expected = sum(
            all(holds(log.events(case), age) for _, holds in chosen) for case, age in enumerate(ages)
        )
        assert attrition.live(ward.admin, dataset, definition).size == expected, definition


def test_those_treated_late_are_saved_from_the_form_and_listed_with_their_waits(ward):
    triage = Event("Triage", 0, HOUR // 2)
    cases = {
        "late": [triage, Event("Drug", 2 * HOUR)],
        "in time": [triage, Event("Drug", 3 * HOUR // 2), Event("Drug", 9 * HOUR)],
        "during triage": [triage, Event("Drug", HOUR // 4)],
        "never": [triage],
    }
    log, client = ward.add_log(EventLog.of(cases)), client_of(ward.physician)
    entered = {"kind": "between", "after-activities": "Triage", "over": "1"}
    entered = {"name": "Late", "criteria": "a"} | {f"criteria-a-{key}": it for key, it in entered.items()}
    half_filled = client.post(ward.url("cohort:new", log.pk), entered)
    assert "Choose an activity for each of the two events" in half_filled.text

    entered["criteria-a-then-activities"] = "Drug"
    page = client.post(ward.url("cohort:new", log.pk), entered, follow=True)
    assert [(row.text, row.left) for row in page.context["attrition"].rows[1:]] == [
        ("Has “Triage”, then “Drug”", 3),
        ("“Drug” more than 1 h after “Triage”", 1),
    ]
    cohort = log.cohorts.get()
    listed = client.get(ward.url("case:list", log.pk), {"cohort": cohort.pk}).context["rows"]
    assert [(trace.case.identifier, waits) for trace, waits in listed] == [("late", [1.5 * HOUR])]
    division = groups.divide(ward.admin, ward.study("pathway", log), f"cohort:{cohort.pk}")
    others = division.members(division.default_second("Late"))
    traces = traces_at(log.version, others.nonzero()[0].tolist())
    assert {trace.case.identifier for trace in traces} == {"in time", "during triage"}

    anyone = save(ward, log, waits=[Wait(after="Triage", activity="Drug", within=9, or_never=True)])
    listed = client.get(ward.url("case:list", log.pk), {"cohort": anyone.pk}).context["rows"]
    assert [trace.case.identifier for trace, _ in listed] == ["never", "late", "in time", "during triage"]

    change = ward.url("cohort:change", cohort.pk)
    assert form_with(client.get(change), "Save cohort").send(client).status_code == 302
    assert log.cohorts.get(pk=cohort.pk).definition == cohort.definition


def test_a_ranking_can_be_narrowed_to_a_cohort(ward):
    run = ward.study("anomaly")
    cohort = save(ward, ward.log, conditions=[Condition(name="group", values=[f"{MARKUP} 0"])])
    asked = {"cohort": cohort.pk, "show": "all"}
    page = client_of(ward.researcher).get(run.get_absolute_url(), asked).context["page"]
    assert {score.trace.case.identifier for score in page} == {f"{IDENTIFIER}-{n}" for n in range(0, 60, 2)}


def test_complete_cases_are_those_with_a_usual_ending(ward):
    cases = {
        str(case): [Event("Admit", 0), Event("Scan", 1), Event("Leave", 2)][: 3 - (case < 2)]
        for case in range(9)
    }
    table = attrition.live(ward.researcher, ward.add_log(EventLog.of(cases)), Definition(complete_only=True))
    assert [(row.left, row.dropped) for row in table.rows] == [(9, 0), (7, 2)]


def test_a_run_studies_a_derived_version_that_is_frozen_and_reused(ward):
    first, second, third = (name for name, *_ in ward.log.version.summary["activities"][:3])
    group = [Condition(name="group", values=[f"{MARKUP} 0"])]
    cohort = save(
        ward, ward.log, conditions=group, new_names={first: "Both", second: "Both"}, ignored=[third]
    )
    run = study(ward, ward.log, cohort)
    assert run.job.is_done, run.job.error
    assert run.study.name.endswith(", Chosen")
    assert (run.version.parent, run.version.case_count, run.scores.count()) == (ward.log.version, 30, 30)
    whole, part = load_log(ward.log.version), load_log(run.version)
    for case, pseudonym in enumerate(part.case_ids):
        events = whole.events(whole.case_ids.index(pseudonym))
        renamed = [
            event._replace(activity="Both") if event.activity in (first, second) else event
            for event in events
        ]
        assert part.events(case) == EventLog.of(
            {"": [event for event in renamed if event.activity != third]}
        ).events(0)
    assert study(ward, ward.log, cohort).version == run.version
    ward.log.refresh_from_db()
    assert ward.log.version.parent is None
    with pytest.raises(Refusal):
        restoring.restore_version(actor=ward.admin, version=run.version)

    saved.delete_cohort(actor=ward.researcher, cohort=cohort)
    client = client_of(ward.researcher)
    assert client.get(ward.url("run_details", run.pk)).context["attrition"].size == 30
    again = ward.url("anomaly:again", run.pk)
    client.post(again, as_shown(client.get(again).context["form"]))
    run_jobs()
    assert studies.runs_of(ward.researcher).latest("pk").version == run.version
    for remaining, doomed in zip([2, 1], ward.log.studies.all(), strict=True):
        studies.delete_study(actor=ward.researcher, study=doomed)
        run_jobs()
        assert Version.objects.count() == remaining


def test_an_empty_cohort_is_refused_in_words(ward):
    body = {"study_name": "x", "cohort": save(ward, ward.log, has_all=["Nothing"]).pk}
    assert "No case is in" in client_of(ward.researcher).post(ward.url("anomaly:new", ward.log.pk), body).text
    run = Api(ward.researcher)("post", "studies", body={"dataset": ward.log.pk, "kind": "anomaly", **body})
    run_jobs()
    assert "No case is in" in studies.runs_of(ward.researcher).get(pk=run["id"]).job.error


def test_the_api_keeps_a_studys_cohort_and_the_rule_on_dates(ward):
    api, log = Api(ward.researcher), ward.log.pk
    cohort = api("post", "cohorts", log, body={"name": "Short", "definition": {"most_days": 6}})
    first = api("post", "studies", body={"dataset": log, "kind": "anomaly", "cohort": cohort["id"]})
    assert api("post", "runs", first["study"], body={})["cohort"] == "Short"
    assert api("post", "runs", first["study"], body={"cohort": None})["cohort"] is None
    for definition, status in (
        ({"first_day": f"{YEAR}-02-03"}, 403),
        ({"conditions": [{"name": "name"}]}, 409),
    ):
        assert api.send("post", "count_cohort", log, body={"definition": definition}).status_code == status
    other = ward.add_log(marked_log(seed=2)).pk
    assert (
        api.send(
            "post", "studies", body={"dataset": other, "kind": "anomaly", "cohort": cohort["id"]}
        ).status_code
        == 404
    )


def test_researchers_cannot_probe_dates_or_unshared_attributes(ward):
    client, address = client_of(ward.researcher), ward.url("cohort:new", ward.log.pk)

    def counted(**row):
        sent = {"asked": "count", "criteria": "a"} | {f"criteria-a-{key}": it for key, it in row.items()}
        return [row.left for row in client.post(address, sent).context["attrition"].rows]

    assert counted(kind="period", first_day=f"Q1 {YEAR}") == [60, 60]
    assert counted(kind="period", first_day=f"{YEAR}-02-03") == [60]
    assert counted(kind="start_time", weekdays="monday") == [60]
    assert counted(kind="attribute", name="name", values=f"{PRIVATE} 1") == [60]
    with pytest.raises(PermissionDenied):
        save(ward, ward.log, first_day=date(YEAR, 2, 3))
    dated = save(ward, ward.log, ward.physician, first_day=date(YEAR, 2, 3))
    assert saved.cohorts_of(ward.researcher, ward.log) == []
    assert client.get(dated.get_absolute_url()).status_code == 404
    assert (
        client.get(ward.url("case:list", ward.log.pk), {"cohort": dated.pk}).context["page"].paginator.count
        == 0
    )


def test_a_cohort_stops_working_when_its_attribute_is_no_longer_shared(ward):
    cohort = save(ward, ward.log, conditions=[Condition(name="group", values=[f"{MARKUP} 0"])])
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_attributes=[])
    client = client_of(ward.researcher)
    assert "no longer shared" in client.get(cohort.get_absolute_url()).text
    assert client.get(ward.url("cohort:export", cohort.pk, "csv")).status_code == 409
    assert (
        "no longer shared"
        in client.post(ward.url("anomaly:new", ward.log.pk), {"study_name": "x", "cohort": cohort.pk}).text
    )


def test_the_form_gives_back_what_was_saved(ward):
    first, second = ward.log.version.vocabulary.activities[:2]
    conditions = [Condition(name="group", values=["a", "b"], least=0)]
    cohort = save(
        ward, ward.log, last_day=date(YEAR, 12, 31), conditions=conditions,
        lacks=[first], new_names={first: "X", second: "Y"}, most_days=2.5, complete_only=True,
    )  # fmt: skip
    for member in (ward.researcher, ward.admin):
        client, address = client_of(member), ward.url("cohort:change", cohort.pk)
        assert form_with(client.get(address), "Save cohort").send(client).status_code == 302
        assert Cohort.objects.get().definition == cohort.definition


def test_the_report_rounds_its_steps_and_hides_exact_days(ward):
    cases = {
        str(case): [
            Event("Admit", NEW_YEAR + 40 * DAY),
            Event("X" if case < 3 else "Y" if case < 23 else "Z", NEW_YEAR + (41 + (case > 57)) * DAY),
        ]
        for case in range(60)
    }
    dataset = ward.add_log(EventLog.of(cases))
    cohort = save(
        ward,
        dataset,
        ward.physician,
        first_day=date(2024, 2, 3),
        has_any=["Y", "Z"],
        lacks=["Y"],
        most_days=1,
    )
    parameters = studies.STUDY_KINDS["anomaly"].parameters()
    studies.start_study(
        actor=ward.researcher,
        dataset=dataset,
        kind="anomaly",
        name="x",
        parameters=parameters,
        cohort=saved.frozen(cohort),
    )
    run_jobs()
    (section,) = cohort_sections(studies.runs_of(ward.researcher).get(), Disclosure())
    assert [left for _, left in section.rows] == ["60", "60", "60", "40", "40"]
    assert section.rows[1][0] == "First event from a day in Q1 2024"


@pytest.mark.parametrize("kind", ["pathway", "log_patterns", "patterns"])
def test_other_kinds_of_study_take_a_cohort(ward, kind):
    dataset = add_claims(ward) if kind == "patterns" else ward.log
    rules = (
        {"lacks": [*claims.choices(dataset.version)][-1:]}
        if kind == "patterns"
        else {"conditions": [Condition(name="group", values=[f"{MARKUP} 0"])]}
    )
    parameters = {"patterns": STUDY, "log_patterns": {"min_support": 20, "max_length": 2}}.get(kind, {})
    cohort = save(ward, dataset, **rules).pk
    body = {"dataset": dataset.pk, "kind": kind, "cohort": cohort, "parameters": parameters}
    Api(ward.researcher)("post", "studies", body=body)
    run_jobs()
    run = studies.runs_of(ward.researcher).get()
    assert run.job.is_done, run.job.error
    assert 0 < run.version.case_count < dataset.version.case_count
    client = client_of(ward.researcher)
    assert client.get(run.get_absolute_url()).status_code == 200
    assert "Cohort: Chosen" in client.get(ward.url("report", run.pk)).text


def test_a_runs_pages_and_files_tell_a_researcher_no_day_or_hour_of_its_cohort(ward):
    timed = [{"kind": "period", "first_day": "1980-02-17"}, {"kind": "start_time", "from_time": "00:17"}]
    cohort = save(ward, ward.log, ward.physician, criteria=[{"kind": "any", "criteria": timed}])
    parameters = studies.STUDY_KINDS["log_patterns"].parameters_for(ward.log, {"max_length": 1})
    studies.start_study(
        actor=ward.researcher,
        dataset=ward.log,
        kind="log_patterns",
        parameters=parameters,
        cohort=saved.frozen(cohort),
    )
    run_jobs()
    for route in ("pattern:definition", "run_details"):
        for member in (ward.admin, ward.researcher):
            text = client_of(member).get(ward.url(route, ward.log.studies.get().latest_id)).text
            assert ("between 00:17" in text) == ("17 Feb 1980" in text) == (member == ward.admin)
            assert member == ward.admin or not ("00:17:00" in text or "1980-02" in text)


def test_the_short_forms_keep_their_words_and_the_order_of_their_steps():
    waits = [{}, {"or_never": True}, {"over": 1, "within": 2}]
    definition = Definition(
        first_day=date(2024, 1, 1), last_day=date(2024, 2, 3), has_all=["A", "B"], has_any=["A", "B"],
        conditions=[Condition(name="age", values=["1", "2"], least=1, most=2.5), Condition(name="sex")],
        lacks=["C", "D"], starts_with=["A"], ends_with=["A", "B"], most_days=2, complete_only=True,
        sound_only=True, ignored=["E"],
        waits=[Wait(after="A", activity="B", **asked) for asked in waits],
    )  # fmt: skip
    assert [step.describe(Visibility()) for step in definition.steps] == [
        "First event from 1 Jan 2024 up to 3 Feb 2024",
        "age is one of “1”, “2” and from 1 to 2.5",
        "sex is given",
        "Has “A”",
        "Has “B”",
        "Has any of “A”, “B”",
        "Has none of “C”, “D”",
        "Starts with “A”",
        "Ends with one of “A”, “B”",
        "Stay at most 2 days",
        "Complete: has one of the log’s usual endings",
        "No placeholder date, and no row left out at import",
        "Has an event left after ignoring",
        "Has “A”, then “B”",
        "Has “A”",
        "No “B” after “A”",
        "Has “A”, then “B”",
        "“B” more than 1 h and at most 2 h after “A”",
    ]


def test_a_typed_code_is_not_called_unknown(ward):
    definition = Definition(has_any=["Diagnosis g40.3", "Diagnosis Z99"])
    context = count_context(ward.researcher, add_claims(ward), definition)
    assert context["unknown"] == ["Diagnosis Z99"]
    assert context["attrition"].size
