import pytest

from mining.engines.logs.event_log import Precision
from tests.site.monitoring import heart_monitor, report, send
from tests.site.ward import client_of


@pytest.mark.parametrize("dated", ["Triage", "Admission"])
def test_the_page_of_a_patient_shows_an_event_with_only_a_date(ward, dated):
    monitor, minutes = heart_monitor(ward), {"Triage": 0, "Admission": 24 * 60}
    steps = [
        report(name, at, precision=Precision.DATE_START * (name == dated)) for name, at in minutes.items()
    ]
    send(ward, monitor, "P", steps, now=25 * 60)
    url = ward.url("monitor:patient", monitor.pk, monitor.stays.get().case.pseudonym)
    page = client_of(ward.physician).get(url)
    assert [event.activity for event in page.context["events"] if event.date_only] == [dated]
    assert not page.context["upcoming"]
