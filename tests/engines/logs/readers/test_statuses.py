"""Rows that a status marks as not done."""

import pytest


@pytest.mark.parametrize(
    ("column", "done", "not_done"),
    [
        ("statusdescription", "FinishedRunning|Stopped", "Rewritten"),
        ("MAR action", "Given|Flushed", "Not Given|Held|Missed|Canceled Entry|Not Flushed"),
        ("appointment_status", "Attended|Completed", "DNA|No Show|Cancelled by patient|Rescheduled"),
        ("Status", "durchgeführt", "storniert|nicht erschienen"),
        ("Statut", "Réalisé", "Annulée|Non administré|Non venu"),
        ("is_deleted", "N", "Y"),
        ("given", "Yes", "No"),
        ("error", "0", "1"),
        ("status", "Completed", "Scheduled|Booked|Planned|Due|Pending"),
        ("admission_status", "Planned|Emergency", "Cancelled"),
        ("marital_status", "Married|Single|Refused", ""),
    ],
)
def test_what_did_not_happen_is_left_out_and_can_be_kept(read, column, done, not_done):
    kept, left_out = done.split("|"), list(filter(None, not_done.split("|")))
    rows = (f"A,Step {at},2024-03-15 09:{at:02},{value}\n" for at, value in enumerate(kept + left_out))
    text = f"case,activity,timestamp,{column}\n" + "".join(rows)
    found = read(text)
    assert list(found.log.activity.names) == [f"Step {at}" for at in range(len(kept))]
    assert any("marks as not done" in note for note in found.notes) == bool(left_out)
    assert read(text, status="").log.event_count == len(kept + left_out)


@pytest.mark.parametrize("options", [{}, {"activity": "status"}, {"activity": "status", "status": "status"}])
def test_a_status_that_each_case_passes_through_is_the_activity(read, options):
    steps = ["Booked", "Pending", "Completed"]
    rows = (f"V{n},{step},2024-03-1{n} 09:0{at}\n" for n in range(8) for at, step in enumerate(steps))
    log = read("visit,status,time\n" + "".join(rows), **options).log
    assert [event.activity for event in log.events(0)] == steps


def test_a_sheet_keeps_a_booked_row_whose_earlier_steps_happened(read):
    sheet = (
        "Episode,Referred,Triaged,Seen,Status\n"
        "E1,2024-03-01 09:00,2024-03-02 09:00,2024-03-09 09:00,Completed\n"
        "E2,2024-03-03 09:00,2024-03-04 09:00,2024-03-11 09:00,Completed\n"
        "E3,2024-03-05 09:00,2024-03-06 09:00,,Pending\n"
        "E4,,,2024-04-09 09:00,Booked\n"
    )
    assert list(read(sheet).log.case_ids) == ["E1", "E2", "E3"]
