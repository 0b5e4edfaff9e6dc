"""Stores once each trace that several versions had alike, and archives the versions that nothing uses.

It holds one batch of events in memory at a time, and PostgreSQL compares them.
"""

import hashlib
import json
from itertools import pairwise

import numpy as np
from django.db import migrations, models
from django.db.models import Q

PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)
ACTIVITY_BITS = (1 << 24) - 1
CODED = {"activity": "activities", "result": "results", "resource": "resources"}
IMPORT_FLAWS = 4 | 8 | 16
EVENTS_PER_BATCH = 200_000
NEVER = 2**31 - 1

SHARE = [
    """
    INSERT INTO same SELECT old.id, shared.id
    FROM mining_trace old JOIN recoded USING (id) JOIN mining_sharedtrace shared USING (case_id)
    WHERE version_id = %(version)s AND history_id = %(history)s AND removed = %(never)s
        AND (recoded.events, recoded.details, old.attributes, old.stay, old.started_at, flaws & %(flaws)s)
        = (shared.events, shared.details, shared.attributes, shared.stay, shared.started_at, import_flaws)
    """,
    "ANALYZE same",
    """
    UPDATE mining_sharedtrace SET removed = %(revision)s
    WHERE history_id = %(history)s AND removed = %(never)s AND NOT EXISTS (SELECT FROM same WHERE shared_id = id)
    """,
    """
    INSERT INTO mining_sharedtrace (
        id, history_id, case_id, started_at, stay, added, event_count, activity_count, import_flaws,
        precision, attributes, events, details
    )
    SELECT id, %(history)s, case_id, started_at, stay, %(revision)s, event_count, cardinality(activities),
        flaws & %(flaws)s, precision, attributes, recoded.events, recoded.details
    FROM mining_trace JOIN recoded USING (id)
    WHERE version_id = %(version)s AND NOT EXISTS (SELECT FROM same WHERE old_id = id)
    """,
    "UPDATE mining_casescore SET trace_id = shared_id FROM same WHERE trace_id = old_id",
    "UPDATE mining_casefit SET trace_id = shared_id FROM same WHERE trace_id = old_id",
    "UPDATE mining_cluster SET typical_id = shared_id FROM same WHERE typical_id = old_id",
]
KEYS_BY_POSITION = """
    SELECT string_agg(int8send(coalesce(shared_id, id)), '' ORDER BY position)
    FROM mining_trace LEFT JOIN same ON old_id = id WHERE version_id = %s
"""


def share_traces(apps, schema_editor):
    Version, Vocabulary, Column, Dataset, History = (
        apps.get_model("mining", name) for name in ("Version", "Vocabulary", "Column", "Dataset", "History")
    )
    current = Dataset.objects.exclude(current=None).values("current")
    with_columns = set(Version.objects.filter(Q(pk__in=current) | Q(parent__in=current)).values_list("pk", flat=True))
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # Or each check would wait in memory until the end.
        cursor.execute("CREATE TEMPORARY TABLE recoded (id bigint, events bytea, details bytea)")
        cursor.execute("CREATE TEMPORARY TABLE same (old_id bigint, shared_id bigint)")
        for key in list(Vocabulary.objects.order_by("pk").values_list("pk", flat=True)):
            version = Version.objects.select_related("vocabulary").get(pk=key)
            history, _ = History.objects.get_or_create(dataset_id=version.dataset_id, definition_hash=definition_hash(version))
            add_revision(cursor, history, version)
            if key in with_columns:
                cursor.execute(KEYS_BY_POSITION, [key])
                keys = np.frombuffer(cursor.fetchone()[0], ">i8").astype("<i8")
                Column.objects.create(vocabulary_id=key, name="trace", data=keys.tobytes())
        cursor.execute("DROP TABLE recoded, same")
        cursor.execute(
            "SELECT setval(pg_get_serial_sequence('mining_sharedtrace', 'id'), max(id)) FROM mining_trace"
        )
        Column.objects.exclude(vocabulary__in=with_columns).delete()
        idle = Version.objects.filter(history__isnull=False, parent=None, derived=None, runs=None)
        idle = idle.exclude(pk__in=current).exclude(pk__in=apps.get_model("mining", "Round").objects.values("version"))
        cursor.execute("DELETE FROM mining_vocabulary WHERE version_id = ANY(%s)", [list(idle.values_list("pk", flat=True))])
        idle.update(summary={})
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")


def definition_hash(version):
    if not version.parent_id:
        return ""
    decisive = [version.source["definition"], version.source.get("level", "recorded")]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()


def add_revision(cursor, history, version):
    vocabulary = version.vocabulary
    places = {
        field: add_names(getattr(history, field), getattr(vocabulary, field))
        for field in (*CODED.values(), "attributes", "event_attributes")
    }
    history.revision += 1
    history.save()
    version.history, version.revision = history, history.revision
    version.layout = {name: getattr(vocabulary, name) for name in ("attributes", "event_attributes", "timezone")}
    version.save(update_fields=["history", "revision", "layout"])

    cursor.execute("TRUNCATE recoded, same")
    lengths = np.array(version.traces.order_by("position").values_list("event_count", flat=True))
    cuts = np.flatnonzero(np.diff(lengths.cumsum() // EVENTS_PER_BATCH)) + 1
    for first, last in pairwise([0, *cuts.tolist(), len(lengths)]):
        batch = version.traces.filter(position__gte=first, position__lt=last)
        rows = recoded(list(batch.values_list("pk", "events", "details")), places)
        with cursor.copy("COPY recoded FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["bigint", "bytea", "bytea"])
            for row in rows:
                copy.write_row(row)
    cursor.execute("ANALYZE recoded, mining_sharedtrace (history_id, case_id, removed)")
    values = {"version": version.pk, "history": history.pk, "revision": history.revision, "never": NEVER}
    for statement in SHARE:
        cursor.execute(statement, values | {"flaws": IMPORT_FLAWS})


def add_names(listed, names):
    """Add to the list those of the names that it lacks, and return the place of each."""
    place_of = {name: place for place, name in enumerate(listed)}
    places = [place_of.setdefault(name, len(place_of)) for name in names]
    listed[:] = place_of
    return places


def recoded(rows, places):
    """Yield the traces under their history's codes, and with its order of event attributes."""
    events = np.frombuffer(bytearray().join(row[1] for row in rows), PACKED_EVENT)
    precision = events["activity"] & ~ACTIVITY_BITS
    events["activity"] &= ACTIVITY_BITS
    for column, field in CODED.items():
        events[column] = np.array([*places[field], -1])[events[column]]
    events["activity"] |= precision
    data, first, order = events.tobytes(), 0, places["event_attributes"]
    for key, own, details in rows:
        yield key, data[first : first + len(own)], details if order == list(range(len(order))) else reordered(details, order)
        first += len(own)


def reordered(details, order):
    cells, width = bytes(details).split(b"\0")[:-1], max(order) + 1
    moved = [b""] * (len(cells) // len(order) * width)
    for own, place in enumerate(order):
        moved[place::width] = cells[own :: len(order)]
    return b"\0".join([*moved, b""])


class Migration(migrations.Migration):
    dependencies = [("mining", "0029_histories")]
    operations = [
        migrations.RunPython(share_traces, migrations.RunPython.noop),
        migrations.AlterField("casescore", "trace", models.ForeignKey("mining.sharedtrace", models.CASCADE, related_name="scores")),
        migrations.AlterField("casefit", "trace", models.ForeignKey("mining.sharedtrace", models.CASCADE, related_name="fits")),
        migrations.AlterField("cluster", "typical", models.ForeignKey("mining.sharedtrace", models.CASCADE, related_name="+")),
        migrations.DeleteModel("Trace"),
        migrations.RenameModel("SharedTrace", "Trace"),
    ]
