"""Lists, group comparisons and outcomes give one answer to a criterion, be it on events or a finding."""

from random import Random
from statistics import median
from types import SimpleNamespace

import pytest
from lxml import html

from mining.anomaly.services import thresholds
from mining.cases.services import saved
from mining.datasets.services import datasets
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.discovery.inference import infer
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.models.datasets import Cohort
from mining.pathways.services import library
from mining.review.services import verdicts
from tests.site import labelling
from tests.site.api.client import Api
from tests.site.cohorts import on_cohort
from tests.site.listing import Reader, column
from tests.site.ward import MARKUP, client_of

STEPS = ["Triage", "Lactate", "Drug", "ICU", "Release", "Return"]
FLAGGED = 25
HIGH_LACTATE = {"kind": "event", "activities": ["Lactate"], "result": {"minimum": 4}}
NO_ICU = {"kind": "not", "criteria": [{"kind": "event", "activities": ["ICU"]}]}
RETURN = {"kind": "between", "after": {"activities": ["Release"]}, "then": {"activities": ["Return"]}}
LACTATE_BOXES = {
    "criteria": ["a", "b"],
    "criteria-a-kind": "event",
    "criteria-a-activities": "Lactate",
    "criteria-a-result-minimum": 4,
    "criteria-b-kind": "event",
    "criteria-b-activities": "ICU",
    "criteria-b-negated": "on",
}
RETURN_BOXES = {
    "criteria": "a",
    "criteria-a-kind": "between",
    "criteria-a-after-activities": "Release",
    "criteria-a-then-activities": "Return",
    "criteria-a-unit": "days",
}


def generated(numbers, seed):
    random, cases = Random(seed), {}
    for number in numbers:
        time, events = 19_000 * DAY + random.randrange(400 * 24) * HOUR, []
        for step in STEPS:
            time += random.randrange(1, 60) * (DAY if step == "Return" else MINUTE)
            if step in ("Triage", "Release") or random.random() < 0.7:
                events.append(Event(step, time, None, str(random.randrange(1, 9)) * (step == "Lactate")))
        cases[f"K{number}"] = events
    return cases


def when(events, activity):
    return next((event.start for event in events if event.activity == activity), None)


def has_high_lactate_and_no_icu(events):
    return any(int(event.result or 0) >= 4 for event in events) and not when(events, "ICU")


def days_to_return(events):
    return (back := when(events, "Return")) and (back - when(events, "Release")) / DAY


def save(ward, log, name="Some", **definition):
    chosen = Definition(**definition)
    return saved.save_cohort(actor=ward.admin, cohort=Cohort(dataset=log), name=name, definition=chosen)


def names(rows):
    return list(rows.order_by("rank").values_list("trace__case__identifier", flat=True))


def search(member, log, *criteria):
    return Api(member).send("post", "search_cases", log.pk, body={"criteria": criteria}, page_size=999)


def found(member, log, *criteria):
    response = search(member, log, *criteria)
    assert response.status_code == 200, response.text
    return set(column(response.json()["results"]))


@pytest.fixture
def site(ward):
    """An anomaly run on a cohort that ignores the lactate and the return, which criteria still see."""
    events = generated(range(120), 1)
    log = ward.add_log(EventLog.of(events))
    cohort = save(ward, log, has_all=("Drug",), ignored=("Lactate", "Return"))
    run = on_cohort(ward, cohort, "anomaly", method="paper")
    thresholds.flag_count(actor=ward.researcher, run=run, count=FLAGGED)
    ranked = names(run.scores)
    return SimpleNamespace(log=log, events=events, cohort=cohort, run=run, ranked=ranked)


def test_lists_groups_and_outcomes_count_what_the_events_say(ward, site):
    read, api, events = Reader(ward, ward.physician), Api(ward.physician), site.events
    met = {case for case in events if has_high_lactate_and_no_icu(events[case])}
    ranked, body = [case for case in site.ranked if case in met], {"criteria": [HIGH_LACTATE, NO_ICU]}
    assert 6 < len(ranked) < len(met)
    assert set(read.page("case:list", site.log.pk, **LACTATE_BOXES)) == met
    assert found(ward.physician, site.log, HIGH_LACTATE, NO_ICU) == met
    assert read.page("anomaly:results", site.run.pk, **LACTATE_BOXES, show="all") == ranked
    assert column(read.export("anomaly:export", site.run.pk, **LACTATE_BOXES, show="all")) == ranked
    assert column(api("post", "search_scores", site.run.pk, body=body)["results"]) == ranked

    unfinished = LACTATE_BOXES | {"criteria-b-activities": ""}
    (page,) = read.pages("case:list", site.log.pk, **unfinished)
    assert not page.context["page"] and "Choose an activity" in page.context["filters"].refusal
    assert read.client.post(ward.url("anomaly:export", site.run.pk), unfinished).status_code == 409

    pathway = on_cohort(ward, site.cohort, "pathway")
    page = read.client.post(ward.url("map:compare", pathway.pk), LACTATE_BOXES | {"by": "criteria"})
    assert page.context["sizes"] == (len(ranked), len(site.ranked) - len(ranked))
    assert "Lactate" not in page.context["form"].as_query()
    answer = api("post", "map_groups", pathway.pk, body=body | {"by": "criteria"})
    assert [it["p"] for it in answer["differences"]] == [it.p for it, *_ in page.context["rows"]]

    count = site.run.threshold.flagged
    sides = [
        [days_to_return(events[it]) for it in part] for part in (site.ranked[:count], site.ranked[count:])
    ]
    shares = [sum(bool(days) and days <= 28 for days in side) / len(side) for side in sides]
    medians = [median(filter(None, side)) for side in sides]
    for outcome, within, expected in [("criteria", 28, shares), ("time", None, medians)]:
        body = {"outcome": outcome, "criteria": [RETURN | {"within": within, "unit": "days"}]}
        first = api("post", "outcomes", site.run.pk, body=body)["contrasts"][0]
        assert [first["group"]["value"], first["rest"]["value"]] == pytest.approx(expected)
        boxes = RETURN_BOXES | {"outcome": outcome, "criteria-a-within": within or ""}
        page = read.client.post(ward.url("anomaly:outcomes", site.run.pk), boxes)
        cells = [page.context["outcome"].text(it) for it in expected]
        if within:
            counts = [f"{sum(bool(it) and it <= within for it in side)} of {len(side)}" for side in sides]
            cells = [f"{share} ({count})" for share, count in zip(cells, counts, strict=True)]
        assert page.context["rows"][0][2:4] == cells
        assert f"{page.context['outcome'].title}, in these cases" in page.text
    page = read.client.post(ward.url("anomaly:outcomes", site.run.pk), LACTATE_BOXES | {"outcome": "time"})
    assert "A time needs exactly one" in page.text


def test_an_activity_that_the_log_lacks_is_refused_except_in_a_cohort(ward, site):
    client, api = client_of(ward.physician), Api(ward.physician)
    pathway = on_cohort(ward, site.cohort, "pathway")
    message = "The log has no activity “Lactat”. Did you mean “Lactate”?"
    boxes = LACTATE_BOXES | {"criteria-b-activities": "Lactat"}
    for route, key, more in (
        ("case:list", site.log.pk, {}),
        ("anomaly:results", site.run.pk, {}),
        ("anomaly:outcomes", site.run.pk, {"outcome": "criteria"}),
        ("map:compare", pathway.pk, {"by": "criteria"}),
    ):
        page = client.post(ward.url(route, key), boxes | more)
        assert message in page.text and "<td" not in page.text, route
    misspelled = {"kind": "not", "criteria": [RETURN | {"then": {"activities": ["Return", "Lactat"]}}]}
    for route, key, more in (
        ("search_cases", site.log.pk, {}),
        ("search_scores", site.run.pk, {}),
        ("outcomes", site.run.pk, {"outcome": "criteria"}),
        ("map_groups", pathway.pk, {"by": "criteria"}),
    ):
        answer = api.send("post", route, key, body={"criteria": [misspelled]} | more)
        assert answer.status_code == 409 and message in answer.text, route

    cohort = save(
        ward, site.log, "No X", criteria=[{"kind": "not", "criteria": [HIGH_LACTATE | {"activities": ["X"]}]}]
    )
    assert found(ward.physician, site.log, {"kind": "cohort", "cohort": cohort.pk}) == set(site.events)

    store_log(site.log, EventLog.of({"K0": [Event("Admission IC", 0), Event("IV Antibiotics", 1)]}), {})
    assert api("post", "search_scores", site.run.pk, body={"criteria": [HIGH_LACTATE]})["results"]
    refused = search(ward.physician, site.log, {"kind": "event", "activities": ["ic"]})
    assert "The log has no activity “ic”. Did you mean “Admission IC”?" in refused.text


def test_a_cohort_and_the_same_criteria_get_the_same_group_b(ward):
    events = generated(range(120), 1)
    log = ward.add_log(EventLog.of(events))
    rule = RETURN | {"within": 28, "unit": "days"}
    cohort, run = save(ward, log, criteria=[rule]), ward.study("pathway", log)
    days = [days_to_return(it) for it in events.values()]
    soon, later = sum(bool(it) and it <= 28 for it in days), sum(bool(it) and it > 28 for it in days)
    client, url = client_of(ward.researcher), ward.url("map:compare", run.pk)

    def after(earlier, boxes):
        """Send group B as a browser would from the earlier page."""
        (form,) = html.fromstring(client.post(url, earlier).text).xpath("//form[@id='comparison']")
        return client.post(url, {name: it for name, it in form.form_values() if name == "second"} | boxes)

    own, by_cohort = RETURN_BOXES | {"by": "criteria", "criteria-a-within": 28}, {"by": f"cohort:{cohort.pk}"}
    for earlier in ({}, {"by": "criteria"}, LACTATE_BOXES | {"by": "criteria"}):
        for boxes in (own, by_cohort):
            page = after(earlier, boxes)
            assert page.context["sizes"] == (soon, later)
            assert f"{days.count(None)} patients are in neither group" in page.text
    everyone = after(own | {"second": ""}, own)
    assert everyone.context["sizes"] == (soon, 120 - soon) and "neither group" not in everyone.text
    for body in (by_cohort, {"by": "criteria", "criteria": [rule]}):
        for sent, shown in ((body, page), (body | {"second": ""}, everyone)):
            answer = Api(ward.researcher)("post", "map_groups", run.pk, body=sent)
            assert [it["p"] for it in answer["differences"]] == [it.p for it, *_ in shown.context["rows"]]


def test_a_comparison_states_the_criteria_that_it_was_computed_from(ward):
    log = ward.add_log(EventLog.of(generated(range(40), 1)))
    client, url = client_of(ward.researcher), ward.url("map:compare", ward.study("pathway", log).pk)
    for days in (28, 7):
        cohort = save(ward, log, criteria=[RETURN | {"within": days, "unit": "days"}])
        own = RETURN_BOXES | {"by": "criteria", "criteria-a-within": days}
        for boxes in (own, {"by": f"cohort:{cohort.pk}"}):
            page = html.fromstring(client.post(url, boxes).text)
            first, second = page.xpath("//*[@aria-label='Differences']//dd/p/text()")
            assert first.startswith(f"“Return” at most {days} d after")
            assert second.endswith(f"; but not: {first}")
        cohort.delete()


def test_a_pattern_study_says_why_a_cohort_on_hours_is_not_a_group(ward):
    log = ward.add_log(EventLog.of(generated(range(20), 1)))
    save(ward, log, criteria=[{"kind": "start_time", "from_time": "22:00", "to_time": "06:00"}])
    page = client_of(ward.researcher).get(ward.url("log_patterns:new", log.pk))
    assert "A saved cohort" not in dict(page.context["form"].fields["group"].choices)
    assert "A cohort that asks about hours, weekdays" in page.text


def test_findings_match_their_cases_in_a_later_version(ward, site, monkeypatch):
    log, first, run = site.log, site.events, site.run
    straight = EventLog.of({"one": [Event(step, place * HOUR) for place, step in enumerate(STEPS)]})
    library.create(actor=ward.physician, name="Straight", pathway=infer(straight), note="")
    monkeypatch.setattr("mining.pathways.results.runs.MAX_DEVIATIONS", 2)  # The rest are read from rows.
    checked = ward.study("conformance", log, pathway="Straight", version=1)
    patterns = ward.study("log_patterns", log, min_support=10, max_length=2)
    context = labelling.flagging(ward, 40, log, compare="never")
    for case, kind in [("K30", "justified"), ("K31", "justified"), ("K31", "normal"), ("K32", "unsure")]:
        verdicts.give(actor=ward.physician, case=log.cases.get(identifier=case), kind=kind)
    second = generated(range(20, 130), 2)
    store_log(log, EventLog.of(second), {})

    # A last step is not yet due for those who were seen just before the log ends.
    waiting = traces_at(checked.version, checked.results.in_care().nonzero()[0].tolist())
    in_care = set(waiting.values_list("case__identifier", flat=True))
    end = max(event.start for events in first.values() for event in events)
    assert all(end - max(event.start for event in first[it]) < 60 * 24 * HOUR for it in in_care)

    count, key = run.threshold.flagged, context.threshold.groups[0][0]
    with_pattern = Reader(ward, ward.admin).api("pattern_patients", patterns.pk, 9)
    expected = [
        ({"kind": "flagged", "run": run.pk}, site.ranked[:count]),
        ({"kind": "flagged", "run": run.pk, "status": "unflagged"}, site.ranked[count:]),
        ({"kind": "cluster", "run": run.pk, "number": 1}, names(run.scores.filter(cluster=1))),
        (
            {"kind": "reason", "run": context.pk, "key": key},
            Reader(ward, ward.admin).api("scores", context.pk, flagged=True, reason=key),
        ),
        ({"kind": "pattern", "run": patterns.pk, "number": 9}, with_pattern),
        ({"kind": "verdict", "verdicts": ["justified", "unsure"]}, ["K30", "K32"]),
        ({"kind": "cohort", "cohort": site.cohort.pk}, [it for it in second if when(second[it], "Drug")]),
        *(
            (
                {"kind": "deviation", "run": checked.pk, "text": f"Skipped {step}"},
                [
                    it
                    for it in first
                    if not when(first[it], step) and not (step == "Return" and it in in_care)
                ],
            )
            for step in ("Lactate", "Drug", "ICU", "Return")
        ),
    ]
    for criterion, cases in expected:
        cases = set(cases) & set(second)
        assert 0 < len(cases) < len(second), criterion
        assert found(ward.physician, log, criterion) == cases, criterion
        boxes = {"criteria": "a"} | {f"criteria-a-{name}": value for name, value in criterion.items()}
        assert set(Reader(ward, ward.physician).page("case:list", log.pk, **boxes)) == cases, criterion

    for wrong in (
        {"kind": "flagged", "run": checked.pk},
        {"kind": "flagged", "run": ward.study("anomaly").pk},  # Of another log.
        {"kind": "pattern", "run": patterns.pk, "number": 999},
        {"kind": "deviation", "run": checked.pk, "text": "Skipped Triage"},
        {"kind": "cohort", "cohort": site.cohort.pk + 1},
    ):
        assert search(ward.physician, log, wrong).status_code == 409, wrong


def test_a_finding_tells_nothing_of_what_is_hidden_and_cannot_be_saved_in_a_cohort(ward):
    log = ward.log
    cohort = save(ward, log, conditions=(Condition(name="group", values=(f"{MARKUP} 1",)),))
    run = on_cohort(ward, cohort, "anomaly")
    flagged, verdict = {"kind": "flagged", "run": run.pk}, {"kind": "verdict", "verdicts": ["normal"]}
    in_cohort, nested = {"kind": "cohort", "cohort": cohort.pk}, {"kind": "not", "criteria": [flagged]}

    def statuses(member, *criteria):
        return {search(member, log, criterion).status_code for criterion in criteria}

    def is_offered(member):
        row = client_of(member).get(ward.url("criteria:row", log.pk), {"kind": "flagged"})
        return f'<option value="{run.pk}">' in row.text

    assert statuses(ward.researcher, flagged, nested, in_cohort) == {200} and is_offered(ward.researcher)
    for criterion in (flagged, nested, verdict, in_cohort):
        body = {"name": "New", "definition": {"criteria": [criterion]}}
        response = Api(ward.admin).send("post", "cohorts", log.pk, body=body)
        assert response.status_code == 400 and "A cohort cannot have" in response.text
    assert "Flagged by a study" not in client_of(ward.admin).get(ward.url("cohort:new", log.pk)).text
    assert "Flagged by a study" in client_of(ward.admin).get(ward.url("case:list", log.pk)).text

    round = labelling.draw(ward, labelling.flagging(ward, 10), ward.physician)
    assert statuses(ward.physician, flagged, nested, verdict) == {200} and is_offered(ward.physician)
    labelling.answer(round, ward.physician, lambda case: True, cases=1, finish=False)
    assert statuses(ward.physician, flagged, nested, verdict) == {409} and not is_offered(ward.physician)
    boxes = {"criteria": "a", "criteria-a-kind": "verdict", "criteria-a-verdicts": "normal"}
    page = client_of(ward.physician).post(ward.url("case:list", log.pk), boxes | {"criteria-a-negated": "on"})
    assert not page.context["page"] and "labelling blind" in page.text

    datasets.change_dataset(actor=ward.admin, dataset=log, shared_attributes=[])
    assert statuses(ward.researcher, flagged, nested, in_cohort) == {409} and not is_offered(ward.researcher)
    assert statuses(ward.admin, flagged) == {200}
    run, api = labelling.flagging(ward, 10), Api(ward.researcher)
    for criterion in (
        {"kind": "attribute", "name": "group"},
        {"kind": "start_time", "weekdays": ["monday"]},
        flagged,
    ):
        for route, key, more in (
            ("search_scores", run.pk, {}),
            ("outcomes", run.pk, {}),
            ("map_groups", ward.study("pathway").pk, {"by": "criteria"}),
        ):
            status = api.send("post", route, key, body={"criteria": [criterion]} | more).status_code
            assert status == (403 if criterion["kind"] == "start_time" else 409), (route, criterion)
