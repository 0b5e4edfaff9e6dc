from mining.engines.logs.event_log import EventLog
from mining.engines.synthetic.surgery import surgical_log


def traces(log):
    return [log.events(case) for case in range(log.case_count)]


def test_a_seed_decides_the_log():
    assert traces(surgical_log(30, 1)) == traces(surgical_log(30, 1)) != traces(surgical_log(30, 2))


def test_events_are_in_the_order_that_every_log_has():
    log = surgical_log(200, 1)
    assert traces(log) == traces(EventLog.of(dict(zip(log.case_ids, traces(log), strict=True))))


def test_every_stay_follows_the_ward_rules():
    log = surgical_log(500, 3)
    for case, events in enumerate(traces(log)):
        names = [event.activity for event in events]
        assert names[0] == "Admission"
        assert names[-1] in ("Discharge home", "Transfer to rehabilitation")
        assert names.index("Consent") < names.index("Antibiotic prophylaxis") < names.index("Surgery")
        assert ("Hip X-ray" in names) == (log.case_attributes["procedure"][case] == "Hip replacement")
        assert ("Wound culture" in names) == ("IV antibiotics" in names)
        assert all(event.end is None or event.end > event.start for event in events)
