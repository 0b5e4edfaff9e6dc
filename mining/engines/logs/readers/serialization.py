"""Saves what a preview read, so that the import need not read the file again.

The format is `.npz`, with one member of JSON for all that is not an array. JSON alone would make a Python
object of every number of millions of events, and Arrow has no place for the names and notes.
"""

import json
from dataclasses import fields
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.readers.log_builder import TEXTS
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import ReadResult
from mining.engines.logs.readers.refusals import BadRow
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import StepCount

_TIMES = ("offsets", "start", "end")


def dump_read_result(reading: ReadResult) -> bytes:
    log = reading.log
    columns = [
        *(getattr(log, name) for name in TEXTS),
        *log.case_attributes.values(),
        *log.event_attributes.values(),
    ]
    facts = {
        "reading": {field.name: getattr(reading, field.name) for field in fields(reading)}
        | {"log": None, "options": reading.options.model_dump(mode="json")}
        | {
            "recipe": reading.recipe and reading.recipe.to_json(),
            "steps": [step.model_dump() for step in reading.steps],
        },
        "case_ids": log.case_ids,
        "timezone": log.timezone,
        "names": [column.names for column in columns],
        "case_attributes": list(log.case_attributes),
        "event_attributes": list(log.event_attributes),
    }
    file = BytesIO()
    arrays = {name: getattr(log, name) for name in _TIMES}
    if log.precision is not None:
        arrays["precision"] = log.precision
    arrays["facts"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    np.savez(file, *(column.codes for column in columns), allow_pickle=False, **arrays)
    return file.getvalue()


def load_read_result(path: Path) -> ReadResult:
    with np.load(path, allow_pickle=False) as arrays:
        facts = json.loads(arrays["facts"].tobytes())
        columns = (TextColumn(arrays[f"arr_{place}"], names) for place, names in enumerate(facts["names"]))
        options = ReadOptions.checked(facts["reading"]["options"])
        texts: dict[str, Any] = {name: next(columns) for name in TEXTS}
        log = EventLog(
            case_ids=facts["case_ids"],
            **{name: arrays[name] for name in _TIMES} | texts,
            case_attributes={name: next(columns) for name in facts["case_attributes"]},
            event_attributes={name: next(columns) for name in facts["event_attributes"]},
            timezone=facts.get("timezone", options.timezone),
            precision=arrays.get("precision"),
        )
    skipped = [BadRow(*row) for row in facts["reading"]["skipped"]]
    recipe = facts["reading"].get("recipe")
    steps = [StepCount(**step) for step in facts["reading"].get("steps", ())]
    parts = {"log": log, "options": options, "skipped": skipped, "steps": steps}
    return ReadResult(**facts["reading"] | parts | {"recipe": recipe and Recipe.from_json(recipe)})
