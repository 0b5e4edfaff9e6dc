"""A log or cohort as a file, a part at a time, holding only what the member may see."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO

import numpy as np
from django.http import Http404, StreamingHttpResponse

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import attachment
from mining.cases.services import selection
from mining.datasets.services.logs.storage import load_traces, withhold_from_log
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.date_only import as_midnights, undated
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.writing import log_table, xes_of_parts
from mining.models.bulk import among, read_fields
from mining.models.datasets import Dataset, Trace

CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "xes": "application/xml"}
EVENTS_PER_PART = 100_000


def export(member: Member, dataset: Dataset, definition: Definition, extension: str) -> Iterator[bytes]:
    """Stream a cohort as CSV or XES. Its patients are noted for the audit entry before the first part."""
    traces = selection.members(dataset.version, definition)
    definition = selection.as_merged(dataset.version, definition)
    keys, sizes, pseudonyms = read_fields(
        traces.order_by("case__pseudonym"), "pk", "event_count", "case__pseudonym"
    )
    if not keys:
        raise Refusal("This cohort has no case to export.")
    member.patients_seen.update(pseudonyms)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // EVENTS_PER_PART)) + 1
    vocabulary, identified = dataset.version.vocabulary, member.can(Permission.SEE_IDENTITY)
    unchanged = dataset.versions.filter(pk=dataset.version.pk, content_hash=dataset.version.content_hash)

    def parts() -> Iterator[EventLog]:
        for span in np.split(np.array(keys), cuts):
            some = Trace.objects.filter(among(span.tolist()))
            log = load_traces(vocabulary, some, identified=identified)
            # Erasure takes cases and names from a version. A broken download beats a wrong file.
            if not unchanged.exists():
                raise Refusal("The log changed during the download.")
            if definition.new_names or definition.ignored:
                log = selection.as_studied(log, dataset.version, definition)
            log = log if identified else _for_researchers(log, dataset)
            yield as_midnights(log) if dataset.version.has_dates_alone else log

    return xes_of_parts(parts()) if extension == "xes" else _csv(parts())


def _for_researchers(log: EventLog, dataset: Dataset) -> EventLog:
    shared = dataset.shared_attributes
    return replace(
        undated(withhold_from_log(log, dataset.version.vocabulary, dataset.shared_free_text)),
        case_attributes={name: column for name, column in log.case_attributes.items() if name in shared},
        event_attributes={name: column for name, column in log.event_attributes.items() if name in shared},
    )


def _csv(parts: Iterator[EventLog]) -> Iterator[bytes]:
    for number, part in enumerate(parts):
        table, file = log_table(part, resource=True, attributes=True, for_spreadsheet=True), BytesIO()
        table.write_csv(file, include_bom=not number, include_header=not number)
        yield file.getvalue()


def exported(
    member: Member, log: Dataset, definition: Definition, extension: str, name: str = ""
) -> StreamingHttpResponse:
    if extension not in CONTENT_TYPES:
        raise Http404
    parts, headers = export(member, log, definition, extension), attachment(f"{log} {name}", extension)
    return StreamingHttpResponse(parts, CONTENT_TYPES[extension], headers=headers)
