"""Who is in the groups that a pathway compares."""

from dataclasses import replace
from datetime import UTC, date, datetime

from mining.engines.criteria.cohorts import Definition, Wait
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, SECOND
from mining.pathways.services import groups
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.cohorts import save
from tests.site.ward import client_of


def test_years_and_quarters_follow_the_hospitals_time_zone_as_cohorts_do(ward):
    starts = ["2023-12-31T22:59Z", "2023-12-31T23:00Z", "2024-06-30T22:00Z", "2024-06-30T21:59Z"]
    times = {it: int(datetime.fromisoformat(it).astimezone(UTC).timestamp()) * SECOND for it in starts}
    log = ward.add_log(EventLog.of({it: [Event("a", at), Event("b", at + HOUR)] for it, at in times.items()}))
    run, cohort = ward.study("pathway", log), save(ward, log, "2024", Definition(first_day=date(2024, 1, 1)))

    def divided(by):
        fresh = studies.runs_of(ward.admin).get(pk=run.pk)
        names = list(
            run.version.traces.order_by("case__pseudonym").values_list("case__identifier", flat=True)
        )
        found = groups.divide(ward.admin, fresh, by)
        return {
            group: sorted(starts.index(names[it]) for it in found.members(group).nonzero()[0])
            for group in found.groups
        }

    assert (log.version.vocabulary.timezone, ward.hospital.timezone) == ("UTC", "Europe/Amsterdam")
    assert divided("period:quarter") == {"2023 Q4": [0], "2024 Q1": [1], "2024 Q2": [3], "2024 Q3": [2]}
    assert divided("period:year") == {"2023": [0], "2024": [1, 2, 3]}
    assert divided(f"cohort:{cohort.pk}") == {"2024": [1, 2, 3]}
    assert divided("period:half") == {"Earlier half": [0, 1], "Later half": [2, 3]}
    ward.hospital.timezone = "America/New_York"
    ward.hospital.save()
    assert divided("period:year") == {"2023": [0, 1], "2024": [2, 3]}
    assert divided(f"cohort:{cohort.pk}") == {"2024": [2, 3]}


def test_the_page_and_the_api_start_with_the_same_group_b(ward):
    """Of 30 patients, 10 are treated late, 12 in time and 8 never. Five have no age."""
    waits = [3] * 10 + [1] * 12 + [None] * 8
    cases = {
        f"P{number}": [
            Event("Triage", number * DAY),
            *([Event("Drug", number * DAY + wait * HOUR)] if wait else []),
        ]
        for number, wait in enumerate(waits)
    }
    attributes = {
        "age": TextColumn.of([*map(str, range(41, 66)), *[""] * 5]),
        "unit": TextColumn.of(["a"] * 15 + ["b"] * 10 + ["c"] * 5),
        "sex": TextColumn.of(["f"] * 18 + ["m"] * 12),
    }
    log = ward.add_log(replace(EventLog.of(cases), case_attributes=attributes))
    run, late = ward.study("pathway", log), Wait(after="Triage", activity="Drug", over=2)
    short = save(ward, log, "Short", Definition(waits=(late,)))
    full = save(ward, log, "Full", Definition(criteria=(late.as_criterion(),)))
    client, url = client_of(ward.physician), ward.url("map:compare", run.pk)
    for by, second, sizes in [
        ("period:half", "Later half", (15, 15)),
        ("attribute:sex", "m", (18, 12)),
        ("attribute:unit", "", (15, 15)),
        ("attribute:age", "", (13, 17)),
        (f"cohort:{short.pk}", "", (10, 20)),
        (f"cohort:{full.pk}", "Had Drug, but not in the cohort", (10, 12)),
    ]:
        # The groups of an earlier division are sent along, as a browser would.
        page = client.post(url, {"by": by, "first": "Earlier", "second": ""}).context
        answer = Api(ward.physician)("post", "map_groups", run.pk, body={"by": by})
        assert (page["form"].data["second"], answer["second"], page["sizes"]) == (second, second, sizes), by
        assert [it["p"] for it in answer["differences"]] == [it.p for it, *_ in page["rows"]], by
    assert client.post(url, {"by": "attribute:age", "second": "Over 53"}).context["sizes"] == (13, 12)
