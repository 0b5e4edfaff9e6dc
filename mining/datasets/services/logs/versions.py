"""Making a log's next version: appending a file, replacing the content or merging names.

A version's `source` hands on what later ones need: how its file was read (`options`, `columns`, `recipe`),
the names `merged` so far, and the `earlier` versions whose files it still holds.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from django.db.models import QuerySet

from careweb.accounts.models import Hospital
from careweb.errors import Refusal
from mining.datasets.services import datasets, erased_patients, saved_recipes
from mining.datasets.services.logs import lost_rows
from mining.datasets.services.logs.columns import load_whole
from mining.datasets.services.logs.lost_rows import flawed_cases, left_out  # noqa: F401
from mining.datasets.services.logs.storage import load_traces, store_log
from mining.engines.logs.appending import append
from mining.engines.logs.editing import relabelled
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.quality import Flaw
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import PreviousImport, ReadResult
from mining.engines.parameters import Parameters
from mining.engines.words import counted, quoted
from mining.models.bulk import MANY_ROWS, among
from mining.models.datasets import Dataset, Trace, Version

LOST_ROWS = Flaw.REVERSED | Flaw.UNREADABLE | Flaw.PLACEHOLDERS
# A file that does not raise these questions hands the earlier answers on.
_FALLBACKS = ("encoding", "day_order", "decimal_mark")


class Merge(Parameters):
    names: dict[str, str]  # From each spelling to the name that it stands for.


def previous_import(dataset: Dataset | None) -> PreviousImport | None:
    """Return the options and columns with which the log's last file was read, if that was an event log."""
    source = dataset.version.source if dataset and not saved_recipes.for_later_files(dataset.version) else {}
    return (
        PreviousImport(ReadOptions.checked(source["options"]), source["columns"])
        if "columns" in source
        else None
    )


def without_erased(hospital: Hospital, read: ReadResult, into: Dataset | None) -> ReadResult:
    """Leave out the patients whom the hospital has erased, and add a note that says so."""
    log = read.log
    column = log.case_attributes.get(saved_recipes.patient_attribute(read.recipe))
    named = ((name, column[case]) for case, name in enumerate(log.case_ids)) if column else ()
    patient_of = {name: it for name, it in named if saved_recipes.names_a_patient(read.recipe, it)}
    listed_in = partial(erased_patients.erased_among, hospital)
    patients = listed_in(set(patient_of.values()), erased_patients.PATIENTS)
    theirs = {name for name, patient in patient_of.items() if patient in patients}
    unlinked = {*log.case_ids, *read.skipped_cases} - patient_of.keys()
    by_key = listed_in(unlinked, erased_patients.part_for(read.recipe, into))
    # A stay that was erased before its patient was known is listed as a patient.
    by_key |= listed_in(patient_of.keys() - theirs, erased_patients.PATIENTS & erased_patients.STAYS)
    if not (erased := by_key | theirs):
        return read
    kept = [case for case, name in enumerate(log.case_ids) if name not in erased]
    if not kept:
        raise Refusal(erased_patients.ONLY_ERASED)
    listed = [place for place, name in enumerate(read.skipped_cases) if name not in erased]
    lost: dict[str, Any] = {
        field: [name for name in getattr(read, field) if name not in erased]
        for field in ("reversed_rows", "unreadable_rows", "placeholder_rows", "skipped_cases")
    }
    return replace(
        read,
        log=log.take(kept).compact(),
        notes=[erased_patients.left_out_note(len(patients) + len(by_key)), *read.notes],
        skipped=[read.skipped[place] for place in listed],
        skipped_count=read.skipped_count - (len(read.skipped) - len(listed)),
        **lost,
    )


def traces_named(dataset: Dataset, identifiers: Collection[str]) -> QuerySet[Trace]:
    """Return the current version's traces of the cases with these identifiers."""
    if len(identifiers) < MANY_ROWS:
        cases = dataset.cases.filter(pseudonym__in=map(dataset.hospital.pseudonym, identifiers))
        keys = list(cases.values_list("pk", flat=True))
    else:
        named = set(identifiers)
        keys = [pk for pk, name in dataset.cases.values_list("pk", "identifier") if name in named]
    return dataset.version.traces.filter(among(keys, "case"))


def preview_append(dataset: Dataset, read: ReadResult, *, replaces: bool) -> list[str]:
    """Describe what the import would do. Only the cases that the file names are loaded."""
    version, shared = dataset.version, traces_named(dataset, read.log.case_ids)
    if replaces:
        gone = counted(version.case_count - shared.count(), "case")
        return [
            f"It replaces the log’s {counted(version.event_count, 'event')}, and {gone} will leave the log."
        ]
    old = load_traces(version.vocabulary, shared, identified=True)
    new = _apply_merged_names(read.log, version.source.get("merged", {}))
    return append(old, new, stepwise=bool(read.options.lifecycle))[1].in_words()


def append_upload(
    dataset: Dataset, read: ReadResult, file_name: str, *, replaces: bool, propose: bool = False
) -> Version:
    """Store the next version: the log with a file's events added, or replaced by them.

    Call with the dataset locked, so that a file is added to what the last one left.
    """
    before, read = dataset.current, without_erased(dataset.hospital, read, dataset)
    handed_on = before.source if before else {}
    merged, options = handed_on.get("merged", {}), read.options.model_dump(mode="json")
    options |= {name: handed_on.get("options", {}).get(name) for name in _FALLBACKS if not options[name]}
    source: dict[str, Any] = {"file_name": file_name, "options": options, "columns": read.columns}
    source |= saved_recipes.source(read, file_name, None if replaces else before)
    log, notes = _apply_merged_names(read.log, merged), list(read.notes)
    loaded = load_whole(before) if before and not replaces else None
    if before and loaded:
        log, changes = append(loaded.identified, log, stepwise=bool(read.options.lifecycle))
        notes[:0] = changes.in_words()
        source["earlier"] = lost_rows.lineage(before)
    lost = lost_rows.LostRows(read, log, dataset.hospital.pseudonym)
    if before and loaded:
        lost.carry_over(before, loaded)
    if count := len(lost_rows.cases_lost(read, log.case_ids)):
        notes.append(f"Left out {counted(count, 'case')} with no row that could be read.")
    source |= lost.source() | {"notes": notes, "merged": merged}
    return store_log(dataset, log, source, lost.flawed, propose=propose, loaded=loaded)


def edit_log(
    dataset: Dataset, change: Callable[[EventLog], EventLog], notes: Sequence[str], **source: object
) -> Version:
    """Apply `change` to the whole log, under identifiers, as the next version. Call inside a transaction."""
    datasets.lock(dataset)
    before = dataset.version
    keys = ("options", "columns", "recipe", "merged", *lost_rows.INHERITED)
    inherited = {key: value for key, value in before.source.items() if key in keys}
    source = inherited | {"earlier": lost_rows.lineage(before), "notes": list(notes)} | source
    loaded = load_whole(before)
    return store_log(dataset, change(loaded.identified), source, flawed_cases(before), loaded=loaded)


def merge_names(dataset: Dataset, names: Mapping[str, str]) -> Version:
    before = dataset.version
    merged = {name: names.get(usual, usual) for name, usual in before.source.get("merged", {}).items()}
    notes = [f"Merged {quoted(name)} into {quoted(usual)}." for name, usual in names.items()]
    if len(notes) > 10:
        notes[10:] = [f"Merged {len(notes) - 10:,} more."]
    return edit_log(dataset, lambda log: relabelled(log, names), notes, merged=merged | dict(names))


def _apply_merged_names(log: EventLog, merged: Mapping[str, str]) -> EventLog:
    return log if merged.keys().isdisjoint(log.activity.names) else relabelled(log, merged)
