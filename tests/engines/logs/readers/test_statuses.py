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
