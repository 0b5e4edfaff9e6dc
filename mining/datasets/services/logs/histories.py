"""Adds revisions to a `History`. Only the cases that differ from the latest revision get a new trace."""

from collections.abc import Sequence

import numpy as np
from django.db import connection
from django.db.models import Exists, OuterRef

from mining.datasets.services.logs.trace_reading import StoredLog, names_in_use, read_traces, whole_contents
from mining.datasets.services.logs.trace_rows import CODED, PACKED_EVENT, copy_traces
from mining.engines.criteria.cases import Integers
from mining.engines.logs.comparing import equal_cases
from mining.engines.logs.event_log import EventLog
from mining.models.bulk import vacuum_on_commit
from mining.models.datasets import Case, Dataset, History, Trace, Version
from mining.models.deletion import delete_rows_alone

# A case that is still open grows each day. So a trace omits as many eighths as its next one begins with.
_OMITTED = """
    SELECT max(size), substr(old.{field}, max(size) + 1)
    FROM generate_series(0, 8) eighths, int4(int8(length(old.{field})) / {unit} * eighths / 8 * {unit}) size
    WHERE substr(old.{field}, 1, size) = substr(coalesce(next.{field}, ''), 1, size)
"""
_REMOVE = f"""
    UPDATE mining_trace old SET removed = %s,
        (events_omitted, events) = ({_OMITTED.format(field="events", unit=PACKED_EVENT.itemsize)}),
        (details_omitted, details) = ({_OMITTED.format(field="details", unit=1)})
    FROM unnest(%s::bigint[], %s::bigint[]) pair (old_id, next_id)
    LEFT JOIN mining_trace next ON next.id = next_id
    WHERE old.id = old_id
"""
_HAS_VALUE = r"""
    SELECT FROM mining_trace WHERE history_id = %s AND (
        position(%s IN '\x00'::bytea || details) > 0
        OR EXISTS (SELECT FROM jsonb_each_text(attributes) WHERE value = %s)
    ) LIMIT 1
"""


def locked(dataset: Dataset, definition_hash: str = "") -> History:
    """Return the log's own history, or that of a cohort. Others wait for it until the transaction ends."""
    rows = History.objects.select_for_update(no_key=True)
    return rows.get_or_create(dataset=dataset, definition_hash=definition_hash)[0]


def latest(history: History) -> StoredLog:
    traces = history.traces.filter(removed=Trace.NEVER)
    return read_traces(history, traces, history.attributes, history.event_attributes)


def add_revision(
    history: History, before: StoredLog, log: EventLog, case_keys: Integers, flaws: Integers
) -> Integers:
    """Make a log the revision after `before`, which is the latest, and return the key of each case's trace.

    Its cases are pseudonyms, in order.
    """
    stays_on, was_there = np.isin(before.case_keys, case_keys), np.isin(case_keys, before.case_keys)
    earlier, later = np.flatnonzero(stays_on), np.flatnonzero(was_there)
    is_equal = equal_cases(before.log, earlier, log, later) & (before.flaws[earlier] == flaws[later])
    keys = np.zeros(log.case_count, np.int64)
    keys[later[is_equal]] = before.keys[earlier[is_equal]]
    changed = np.flatnonzero(keys == 0)

    history.revision += 1
    history.save(update_fields=["revision", *_add_names(history, log, changed)])
    keys[changed] = copy_traces(history, log, case_keys, flaws, changed)
    following = np.zeros(before.log.case_count, np.int64)
    following[earlier] = keys[later]
    if (ended := following != before.keys).any():
        with connection.cursor() as cursor:
            cursor.execute(
                _REMOVE, [history.revision, before.keys[ended].tolist(), following[ended].tolist()]
            )
        vacuum_on_commit(Trace)
    return keys


def forget_unused_names(history: History) -> dict[str, set[str]]:
    """Blank the names that no trace has any more, and return them by list. Call with the history locked."""
    forgotten = {}
    for field, in_use in names_in_use(history):
        forgotten[field] = unused = set(names := getattr(history, field)) - in_use - {""}
        if unused:
            setattr(history, field, ["" if name in unused else name for name in names])
            history.save(update_fields=[field])
    return forgotten


def values_of(case: Case) -> set[str]:
    """Return every value that an attribute of the case, or of its events, has ever had."""
    values = set[str]()
    for trace in case.traces.all():
        values.update(trace.attributes.values(), whole_contents(trace)[1].decode().split("\0"))
    return values - {""}


def has_value(history: History, value: str) -> bool:
    """Tell whether some trace has this value as a resource or an attribute."""
    if value in history.resources:
        return True
    with connection.cursor() as cursor:
        cursor.execute(_HAS_VALUE, [history.pk, f"\0{value}\0".encode(), value])
        return bool(cursor.rowcount)


def prune(keys: Sequence[int]) -> None:
    """Delete from these histories what only their deleted versions needed, unless a job is adding to one."""
    for history in History.objects.filter(pk__in=keys).select_for_update(no_key=True, skip_locked=True):
        if not history.versions.exists():
            history.delete()
            continue
        having = Version.objects.filter(
            history=history, revision__gte=OuterRef("added"), revision__lt=OuterRef("removed")
        )
        # A trace that is needed may rest on its case's later ones.
        needed = history.traces.filter(Exists(having), case=OuterRef("case"), added__lte=OuterRef("added"))
        delete_rows_alone(history.traces.filter(~Exists(needed)))
        forget_unused_names(history)


def _add_names(history: History, log: EventLog, cases: Integers) -> list[str]:
    """Add the names that these cases bring, and return the fields that have changed."""
    events = log.events_of(cases) if len(cases) < log.case_count else slice(None)
    brought = {field: getattr(log, column).take(events).names_in_use for column, field in CODED.items()}
    brought |= {"attributes": list(log.case_attributes), "event_attributes": list(log.event_attributes)}
    changed = []
    for field, names in brought.items():
        known = set(listed := getattr(history, field))
        if new := [name for name in names if name not in known]:
            listed += new
            changed.append(field)
    return changed
