"""The Data quality page's errors of recording, recounted from the raw events."""

import lxml.html

from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.event_log import EventLog
from tests.site import labelling
from tests.site.listing import Reader
from tests.site.untidy import untidy_cases
from tests.site.ward import client_of


def recount(cases):
    found = {
        "CRP in a duplicate row": set(),
        "CRP entered twice": set(),
        "CRP and Lactate filed apart": set(),
    }
    for name, events in cases.items():
        crps, (lactate,) = ([it for it in events if it.activity == each] for each in ("CRP", "Lactate"))
        if len(crps) > 1:
            found["CRP in a duplicate row" if crps[0] == crps[1] else "CRP entered twice"].add(name)
        if lactate.start != crps[0].start:
            found["CRP and Lactate filed apart"].add(name)
    return found


def quality(ward, log):
    """The text of the check for duplicates, and of the errors of recording."""
    page = lxml.html.fromstring(client_of(ward.admin).get(ward.url("log:quality", log.pk)).text)
    return [" ".join(page.get_element_by_id(it).text_content().split()) for it in ("duplicates", "recording")]


def test_errors_are_listed_by_cause_and_counted_once(ward):
    cases, read = untidy_cases(), Reader(ward, ward.admin)
    log = ward.add_log(EventLog.of(cases))
    assert "Run one" in quality(ward, log)[1]
    run = ward.study("anomaly", log, compare="never")

    def listed():
        groups = read.results("recording_errors", run.pk)
        found = {it["title"]: set(read.page("review:recording_errors", run.pk, it["key"])) for it in groups}
        assert [it["cases"] for it in groups] == sorted(map(len, found.values()), reverse=True)
        return found

    assert listed() == recount(cases)
    duplicates, others = quality(ward, log)
    assert "5 of 200" in duplicates
    assert "CRP in a duplicate row: 5 cases" in duplicates
    assert "duplicate row" not in others
    assert all(it in others for it in ("7 of 200", "run 1 of", "in version 1"))

    ward.erase("U0")
    del cases["U0"]
    assert listed() == recount(cases)

    log.refresh_from_db()
    store_log(log, EventLog.of({name: set(events) for name, events in cases.items()}), {})
    duplicates, others = quality(ward, log)
    assert "None" in duplicates
    assert "CRP" not in duplicates
    assert all(it in others for it in ("CRP in a duplicate row", "in version 1", "now at version 2"))

    labelling.answer(labelling.draw(ward, run, ward.admin), ward.admin, bool, cases=0, finish=False)
    assert "CRP" not in quality(ward, log)[1]
