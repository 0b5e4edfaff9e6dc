"""Reads and copies versions in the tables of release 0.1.0, where each had all its own traces."""

import json
import struct

from django.db import connection

from mining.datasets.services.logs import archive, columns, storage
from mining.datasets.services.logs.hashes import content_hash
from mining.engines.logs.event_log import NO_END, Event
from mining.models.anomaly import CaseScore
from mining.models.datasets import Dataset, Trace, Version

COPIES = 6


def rows(query, *values):
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return cursor.fetchall() if cursor.description else None


def copy_rows(table, chosen, **changes):
    changed = ", ".join(f"'{column}', {value}" for column, value in changes.items())
    rows(
        f"INSERT INTO {table} SELECT new.* FROM {table} old, "
        f"jsonb_populate_record(old, jsonb_build_object({changed})) new WHERE {chosen}"
    )


def add_earlier_versions():
    """Copies of a version that has scores, each with a case fewer. One has another name for an activity.

    Their keys are negative, so that they come first.
    """
    ((key, cases),) = rows(
        "SELECT version_id, max(position) FROM mining_trace t JOIN mining_casescore ON t.id = trace_id "
        "GROUP BY 1 ORDER BY 1 LIMIT 1"
    )
    for copy in range(1, COPIES + 1):
        copy_rows("mining_version", f"old.id = {key}", id=-copy, number=100 + copy, case_count=cases - copy)
        copy_rows("mining_vocabulary", f"old.version_id = {key}", version_id=-copy)
        kept = f"old.version_id = {key} AND old.position < {cases - copy}"
        copy_rows("mining_trace", kept, id=f"old.id - {copy * 10**6}", version_id=-copy)
    rows("UPDATE mining_vocabulary SET activities[1] = 'Renamed' WHERE version_id = %s", -COPIES)
    rows("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")


def as_stored():
    """Each version's cases in order, each score's case, and the bytes of all traces."""
    versions = {}
    for key, activities, results, resources, names in rows(
        "SELECT version_id, activities, results, resources, event_attributes FROM mining_vocabulary"
    ):
        versions[key] = []
        for case, packed, attributes, details in rows(
            "SELECT case_id, events, attributes, details FROM mining_trace "
            "WHERE version_id = %s ORDER BY position",
            key,
        ):
            events = [
                Event(
                    activities[code],
                    start,
                    None if end == NO_END else end,
                    [*results, ""][result],
                    [*resources, ""][by],
                )
                for code, start, end, result, by in struct.iter_unpack("<iqqii", packed)
            ]
            cells = details.decode().split("\0")[:-1]
            of_events = {name: cells[place :: len(names)] for place, name in enumerate(names)}
            versions[key].append((case, events, json.loads(attributes), of_events))
    scores = rows(
        "SELECT score.id, case_id FROM mining_casescore score JOIN mining_trace t ON t.id = trace_id"
    )
    return versions, dict(scores), _bytes()


def check_shared(versions, scores, size):
    for key, expected in versions.items():
        version = archive.described(Version.objects.get(pk=key))
        traces, names = version.traces.in_bulk(), version.vocabulary
        assert expected == [
            (it.case_id, storage.events_of(it, names), it.attributes, storage.event_attributes_of(it, names))
            for it in map(traces.pop, columns.load_trace_keys(version).tolist())
        ]
        assert not traces and not version.runs.filter(scores__isnull=False).exclude(
            scores__trace__in=version.traces
        )
    assert dict(CaseScore.objects.values_list("pk", "trace__case")) == scores
    for log in Dataset.objects.filter(kind="log"):
        assert content_hash(columns.load_whole(log.version).identified) == log.version.content_hash
    assert not Version.objects.filter(pk__lt=0, vocabulary__isnull=False)
    # Each case is stored once, and those with the renamed activity once more.
    last, copied = Version.objects.get(pk=-1), Trace.objects.filter(pk__lt=0)
    renamed = [
        events for _, events, *_ in versions[-COPIES] if any(it.activity == "Renamed" for it in events)
    ]
    assert copied.count() == last.case_count + len(renamed) and CaseScore.objects.filter(trace__in=copied)
    assert _bytes() < size
    Version.objects.filter(pk__lt=0).delete()  # No address can name them.


def _bytes():
    return rows("SELECT pg_table_size('mining_trace')")[0][0]
