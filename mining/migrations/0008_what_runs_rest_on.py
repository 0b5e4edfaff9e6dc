"""Finds the free text in stored logs, and what stored runs rest on. Until now, every run got all text."""

import numpy as np
from django.db import migrations

from mining.datasets.services import saved_recipes
from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.free_text import (
    HAS_RECORD_NUMBERS,
    HAS_SHORT_RECORD_NUMBERS,
    codes_among,
    find_free_text,
    is_free_text,
)

PACKED_EVENT = np.dtype(
    [("activity", "<i4"), ("start", "<i8"), ("end", "<i8"), ("result", "<i4"), ("resource", "<i4")]
)
TEXT_COLUMNS = {
    "anomaly": {"result", "resource"},
    "pathway": {"result"},
    "conformance": {"result"},
    "log_patterns": {"result"},
}


def mark_free_text(apps, schema_editor):
    Vocabulary, Trace = apps.get_model("mining", "Vocabulary"), apps.get_model("mining", "Trace")
    found, strictest = {}, [HAS_RECORD_NUMBERS, HAS_SHORT_RECORD_NUMBERS]
    # A cohort's version comes after its parent, and goes by it.
    for key, parent in Vocabulary.objects.order_by("pk").values_list("pk", "version__parent"):
        vocabulary = Vocabulary.objects.get(pk=key)
        names = {"result": vocabulary.results, "resource": vocabulary.resources}
        if parent:
            found[key] = {column: codes_among(codes, names[column]) for column, codes in found[parent].items()}
        elif any(is_free_text(name, strictest) for name in [*vocabulary.results, *vocabulary.resources]):
            rows = Trace.objects.filter(version=key).values_list("events", "case__identifier", "attributes")
            packed, identifiers, attributes = zip(*rows, strict=True)
            events = np.frombuffer(b"".join(packed), PACKED_EVENT)
            log = EventLog(
                case_ids=identifiers,
                offsets=np.cumsum([0, *map(len, packed)]) // PACKED_EVENT.itemsize,
                activity=TextColumn(events["activity"], vocabulary.activities),
                start=events["start"],
                end=events["end"],
                result=TextColumn(events["result"], vocabulary.results),
                resource=TextColumn(events["resource"], vocabulary.resources),
            )
            columns = {name: TextColumn.of([it.get(name, "") for it in attributes]) for name in vocabulary.attributes}
            found[key] = find_free_text(log, patients=saved_recipes.patients_of(vocabulary.version, columns))
        else:
            found[key] = {}
        Vocabulary.objects.filter(pk=key).update(free_text=found[key])


def mark_runs(apps, schema_editor):
    Run = apps.get_model("mining", "Run")
    fields = ("pk", "study__kind", "parameters", "cohort", "job__state", "version__vocabulary__free_text")
    marked = {}
    for key, kind, parameters, cohort, state, held in Run.objects.order_by("pk").values_list(*fields):
        attributes = {parameters.get("group_attribute")} - {None, ""}
        for definition in (parameters.get("group_definition"), cohort and cohort["definition"]):
            attributes.update(condition["name"] for condition in (definition or {}).get("conditions", ()))
        free_text = TEXT_COLUMNS.get(kind, set()) & set(held or ()) if state == "done" else set()
        used_attributes, used_text = marked.get(parameters.get("flagged_run"), (set(), set()))
        attributes, free_text = marked[key] = attributes | used_attributes, free_text | used_text
        Run.objects.filter(pk=key).update(attributes=sorted(attributes), free_text=sorted(free_text))


class Migration(migrations.Migration):
    dependencies = [("mining", "0007_sharing")]

    operations = [
        migrations.RunPython(mark_free_text, migrations.RunPython.noop),
        migrations.RunPython(mark_runs, migrations.RunPython.noop),
    ]
