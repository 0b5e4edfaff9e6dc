"""A cohort means the same after its form, a merge of names, and in any list."""

import random
import re
from dataclasses import replace
from datetime import UTC, date, datetime
from types import SimpleNamespace

import lxml.html
import pytest
from django import forms
from django.utils.datastructures import MultiValueDict

from careweb.audit.models import Entry
from mining.cases.forms.criteria import CriteriaField
from mining.cases.forms.criterion import Editor
from mining.cases.services.criteria import Finding
from mining.datasets.services import datasets
from mining.datasets.services.logs import versions
from mining.datasets.services.logs.storage import load_log
from mining.engines.criteria.base import KINDS
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import HOUR
from mining.models.datasets import Cohort
from tests.engines.criteria import reference
from tests.site.api.client import Api
from tests.site.claims import add_claims
from tests.site.ward import client_of, run_jobs

ODD = " two\r\nlines\n"
SCAN = {"kind": "event", "activities": ["Scan"]}
UNIT = {"kind": "attribute", "name": "unit", "values": ["SECRET-UNIT"]}
BUILT_IN = [kind for kind, criterion in KINDS.items() if not issubclass(criterion, Finding)]
DEFINITIONS = {
    "criteria": {
        "has_any": ["a"],
        "criteria": [
            {"kind": "event", "activities": [ODD, "b", ""], "result": {}, "which": "last"},
            {"kind": "not", "criteria": [{"kind": "not", "criteria": [UNIT]}]},
        ],
    },
    "days": {"first_day": "2024-01-03", "last_day": "2024-11-02"},
    "quarters": {"first_day": "0001-01-01", "last_day": "2024-06-30"},
    "lists": {
        "has_all": ["b", "a", "b", "", ODD],
        "lacks": ["\r"],
        "complete_only": True,
        "most_days": 12345.678,
    },
    "conditions": {
        "conditions": [
            {"name": "unit", "values": ["z", "", ODD], "least": -1e-7},
            {"name": "unit", "most": 0},
        ]
    },
    "waits": {"waits": [{"after": ODD, "activity": "\n", "over": 0, "unit": "days", "or_never": True}] * 5},
    "groups": {"new_names": {"b": ODD, "a": " ", "": "x", "c": "x"}, "ignored": ["c"]},
    "many groups": {"new_names": {f"a{number}": f"b{number}" for number in range(101)}},
}


@pytest.fixture
def log(ward):
    new_year = int(datetime(2023, 12, 31, 23, 30, tzinfo=UTC).timestamp()) * 10**6  # 00:30 in the hospital.
    cases = {
        name: [Event("Admit", new_year - early * HOUR), Event(test, new_year + 2 * HOUR)]
        for name, early, test in [("A", 0, "Scan"), ("B", 1, "scan"), ("C", 1, "Leave")]
    }
    units = {"unit": TextColumn.of(["SECRET-UNIT", "Other", "Other"])}
    return ward.add_log(replace(EventLog.of(cases), case_attributes=units), shared=["unit"])


def make(ward, dataset, definition, name="Some"):
    made = Api(ward.admin)("post", "cohorts", dataset.pk, body={"name": name, "definition": definition})
    return Cohort.objects.get(pk=made["id"])


def as_a_browser_sends(page):
    form, sent = lxml.html.fromstring(page.text).get_element_by_id("cohort"), {}
    for empty in form.xpath("//*[@type='checkbox'][@value='']"):
        empty.set("value", "\n")  # Or lxml would send it as "on".
    for name, value in form.form_values():
        box = form.xpath("//*[@name=$name]", name=name)[0]
        if box.get("type") == "date" and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            value = ""
        sent.setdefault(name, []).append(
            re.sub(r"\r\n?|\n", "" if box.get("type") == "text" else "\r\n", value)
        )
    return sent


def save(ward, member, cohort, **changes):
    client, address = client_of(member), ward.url("cohort:change", cohort.pk)
    return client.post(address, as_a_browser_sends(client.get(address)) | changes)


def test_a_form_saved_untouched_changes_nothing(ward, log, subtests):
    claims = add_claims(ward)
    asked = [(log, name, definition) for name, definition in DEFINITIONS.items()]
    for dataset, name, definition in [
        *asked,
        (claims, "claims", {**DEFINITIONS["lists"], **DEFINITIONS["quarters"]}),
    ]:
        cohort = make(ward, dataset, definition, f"Of\n{name}")
        stored = Cohort.objects.filter(pk=cohort.pk).values()
        before, changes = stored.get(), Entry.objects.filter(kind="change").count()
        for member in (ward.admin, ward.physician, ward.researcher)[: 2 if name == "days" else 3]:
            with subtests.test(f"{name} {member.roles}"):
                assert save(ward, member, cohort).status_code == 302
                assert (stored.get(), Entry.objects.filter(kind="change").count()) == (before, changes)
        save(ward, ward.admin, cohort, name=name)
        assert (stored.get()["name"], stored.get()["definition"]) == (name, before["definition"])


def test_what_is_touched_changes(ward, log):
    cohort = make(
        ward,
        log,
        DEFINITIONS["days"] | DEFINITIONS["conditions"] | {"waits": [{"after": "a", "activity": "b"}]},
    )
    changes = {"criteria": ["", "0", "2", "new"], "criteria-0-last_day": ""}
    added = {"criteria-new-kind": "event", "criteria-new-activities": "Scan", "criteria-new-negated": "on"}
    assert save(ward, ward.admin, cohort, **changes, **added).status_code == 302
    cohort.refresh_from_db()
    assert cohort.definition == {
        "criteria": [
            {"kind": "period", "first_day": "2024-01-03"},
            {"kind": "attribute", "name": "unit", "maximum": 0, "plain_numbers": True},
            {"kind": "not", "criteria": [{"kind": "event", "activities": ["Scan"]}]},
        ]
    }


@pytest.mark.parametrize(
    ("definition", "row"),
    [
        ({"conditions": [{"name": "unit", "values": ["SECRET-UNIT"]}]}, "criteria"),
        ({"criteria": [{"kind": "any", "criteria": [UNIT, SCAN]}]}, "criteria-0-criteria"),
    ],
)
def test_a_condition_on_an_unshared_attribute_goes_only_when_asked(ward, log, definition, row):
    cohort = make(ward, log, definition)
    datasets.change_dataset(actor=ward.admin, dataset=log, shared_attributes=[])
    client, api = client_of(ward.researcher), Api(ward.researcher)
    opened = [client.get(ward.url("cohort:change", cohort.pk)), client.get(ward.url("cohort:list", log.pk))]
    for page in (*opened, save(ward, ward.researcher, cohort, name="Other")):
        assert "no longer shared" in page.text and "SECRET-UNIT" not in page.text
    shown = api("get", "cohort", cohort.pk)
    assert "SECRET-UNIT" not in str(shown)
    assert api.send("put", "cohort", cohort.pk, body=shown).status_code in (400, 409)
    assert Cohort.objects.values_list("name", "definition").get() == ("Some", definition)
    save(ward, ward.researcher, cohort, **{row: ["", "1"] if "criteria" in definition else [""]})
    left = {"criteria": [{"kind": "any", "criteria": [SCAN]}]} if "criteria" in definition else {}
    assert Cohort.objects.get().definition == left


def test_every_criterion_comes_back_from_its_row(ward):
    """Shown as stored, then posted under new keys, so that every value is read from its box."""
    draw = random.Random(3)
    log = ward.add_log(reference.random_log(draw), shared=["age", "dose"])
    # A box cannot ask only that a result is given, and "absent" is in no list of attributes.
    asked = (reference.random_criterion(draw) for _ in range(150))
    spelled = [it for it in asked if not re.search(r"'result': \{\}|absent|''", str(it))]
    known = set(log.version.vocabulary.activities)  # The field refuses any other.
    stored = tuple(it for it in Definition(criteria=spelled).criteria if it.named_activities <= known)[:40]
    assert len(stored) == 40

    def form_of(data, initial):
        form = forms.Form(data)
        form.fields["criteria"] = CriteriaField(Editor(ward.physician, log), initial)
        return form

    page = SimpleNamespace(text=f"<form id='cohort'>{form_of(None, stored)['criteria']}</form>")
    sent = MultiValueDict(as_a_browser_sends(page))
    untouched, typed = form_of(sent, stored), form_of(sent, ())
    assert (
        untouched.is_valid() and not untouched.has_changed() and untouched.cleaned_data["criteria"] == stored
    )
    assert typed.is_valid(), typed.errors
    for before, after in zip(stored, typed.cleaned_data["criteria"], strict=True):
        assert sorted(re.findall(r"[\w.]+", str(before))) == sorted(re.findall(r"[\w.]+", str(after)))


def test_an_unfinished_row_is_left_out_of_the_count_but_stops_the_saving(ward, log):
    rows = {"name": "x", "criteria": ["a", "b"], "criteria-a-kind": "event", "criteria-a-activities": "Scan"}
    client, url = client_of(ward.researcher), ward.url("cohort:new", log.pk)
    rows["criteria-b-kind"] = "stay"
    counted = client.post(url, rows | {"asked": "count"})
    assert counted.context["attrition"].size == 1 and "Not counted yet. Length of stay" in counted.text
    assert "Give a shortest or a longest stay" in client.post(url, rows).text and not Cohort.objects.exists()


def test_every_kind_that_is_offered_has_a_row(ward, log):
    for_claims = {"event", "count", "between", "starts_with", "ends_with", "stay", "period"}
    for_claims |= {"all", "any", "not"}
    for member, dataset, lacking in [
        (ward.physician, log, set()),
        (ward.researcher, log, {"start_time"}),
        (ward.physician, add_claims(ward), set(BUILT_IN) - for_claims),
    ]:
        client, url = client_of(member), ward.url("criteria:row", dataset.pk)
        rows = {kind: client.get(url, {"kind": kind}) for kind in BUILT_IN}
        assert {kind for kind, row in rows.items() if row.status_code != 200} == lacking
        assert ("from_time" in rows["between"].text) == (not lacking)


def listed(ward, log, cohort):
    page = client_of(ward.admin).post(
        ward.url("case:list", log.pk), {"cohort": cohort.pk}, HTTP_HX_REQUEST="true"
    )
    return page, sorted(trace.case.identifier for trace, _ in page.context["rows"])


def test_a_period_is_in_the_time_zone_that_the_list_shows(ward, log):
    assert (log.version.vocabulary.timezone, ward.hospital.timezone) == ("UTC", "Europe/Amsterdam")
    page, cases = listed(ward, log, make(ward, log, {"first_day": str(date(2024, 1, 1))}))
    assert cases == ["A"] and "1 Jan 2024, 00:30" in page.text
    assert log.version.summary["months"] == [("2023-12", 2), ("2024-01", 1)]


def test_a_cohort_follows_a_merged_spelling(ward, log):
    wait = {"after": "Admit", "activity": "scan", "over": 1}
    cohort = make(ward, log, {"has_all": ["scan"], "waits": [wait], "new_names": {"scan": "Imaging"}})
    assert listed(ward, log, cohort)[1] == ["B"]
    versions.merge_names(log, {"scan": "Scan"})
    page, cases = listed(ward, log, cohort)
    assert (cases, sorted(waits for _, waits in page.context["rows"])) == (
        ["A", "B"],
        [[2 * HOUR], [3 * HOUR]],
    )
    admin = client_of(ward.admin)
    assert admin.get(ward.url("cohort:export", cohort.pk, "csv")).getvalue().count(b"Imaging") == 2
    assert admin.get(cohort.get_absolute_url()).context["unknown"] == []
    Api(ward.researcher)("post", "studies", body={"dataset": log.pk, "kind": "pathway", "cohort": cohort.pk})
    run_jobs()
    studied = load_log(log.studies.get().latest.version)
    assert (studied.case_count, list(studied.activity.names)) == (2, ["Admit", "Imaging"])


def test_a_list_says_why_its_cohort_is_refused(ward):
    cohort, run = make(ward, ward.log, {"conditions": [{"name": "group"}]}), ward.study("anomaly")
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_attributes=[])
    client = client_of(ward.researcher)
    for key, reason in [(cohort.pk, "no longer shared: “group”"), (0, "has been deleted")]:
        for address in (ward.url("case:list", ward.log.pk), run.get_absolute_url()):
            page = client.post(address, {"cohort": key}, HTTP_HX_REQUEST="true")
            (rows,) = lxml.html.fromstring(page.text).find_class("rows")
            assert page.status_code == 200 and reason in rows.text_content() and not rows.xpath(".//table")
        refused = client.post(ward.url("anomaly:export", run.pk), {"cohort": key})
        assert refused.status_code == 409 and reason in refused.text
