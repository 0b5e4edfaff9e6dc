"""Adds, to each log's current version and its cohorts, the columns that criteria are evaluated on."""

import numpy as np
from django.db import migrations
from django.db.models import Q

from mining.engines.criteria.packing import pack_columns
from mining.engines.logs.event_log import EventLog, TextColumn

PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)


def add_columns(apps, schema_editor):
    Vocabulary, Trace, Column = (apps.get_model("mining", name) for name in ("Vocabulary", "Trace", "Column"))
    current = apps.get_model("mining", "Dataset").objects.values("current")
    wanted = Vocabulary.objects.filter(Q(version__in=current) | Q(version__parent__in=current))
    for vocabulary in wanted.exclude(columns__name="layout").iterator(chunk_size=1):
        traces = Trace.objects.filter(version=vocabulary.pk).order_by("position")
        packed, details, flaws = zip(*traces.values_list("events", "details", "flaws"), strict=True)
        events, names = np.frombuffer(b"".join(packed), PACKED_EVENT), vocabulary.event_attributes
        cells = b"".join(details).decode().split("\0")[:-1]
        log = EventLog(
            case_ids=[""] * len(packed),
            offsets=np.cumsum([0, *map(len, packed)], dtype=np.int64) // PACKED_EVENT.itemsize,
            activity=TextColumn(events["activity"], vocabulary.activities),
            start=events["start"],
            end=events["end"],
            result=TextColumn(events["result"], vocabulary.results),
            resource=TextColumn(events["resource"], vocabulary.resources),
            event_attributes={
                name: TextColumn.of(cells[place :: len(names)]) for place, name in enumerate(names)
            },
        )
        columns = pack_columns(log, np.array(flaws, np.int64))
        Column.objects.bulk_create(
            (Column(vocabulary=vocabulary, name=name, data=data) for name, data in columns), batch_size=20
        )


class Migration(migrations.Migration):
    dependencies = [("mining", "0011_erased_patients_and_checked_pathways")]
    operations = [migrations.RunPython(add_columns, migrations.RunPython.noop)]
