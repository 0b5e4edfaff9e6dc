"""Reads back what the site has stored or exports."""

from mining.datasets.services.logs.storage import load_log
from mining.engines.logs.free_text import COLUMNS
from tests.site.listing import csv_rows
from tests.site.ward import client_of


def stored(ward):
    """Identifier to events, for the hospital's only log."""
    dataset = ward.hospital.datasets.get()
    log, identifier_of = (
        load_log(dataset.version, with_text=COLUMNS),
        dict(dataset.cases.values_list("pseudonym", "identifier")),
    )
    return {identifier_of[pseudonym]: log.events(case) for case, pseudonym in enumerate(log.case_ids)}


def exported(ward, run, member=None, **filters):
    response = client_of(member or ward.physician).post(ward.url("anomaly:export", run.pk), filters)
    return csv_rows(response)
