"""A study's sequences, stored by patient and again by item, so that no page loads them all."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.sequences import NO_ITEM, PatternSet, Sequences, moment_of
from mining.models.bulk import copy_rows, read_bytes, save_arrays, unpack_arrays
from mining.models.patterns import MinedPatient
from mining.models.studies import Run


def save_by_patient(
    run: Run, sequences: Sequences, pseudonyms: Sequence[str], index_days: Sequence[int] | None
) -> None:
    events = np.column_stack([sequences.sequence, sequences.time, sequences.item]).astype("<i4")
    ends = np.searchsorted(sequences.sequence, 2 * np.arange(len(pseudonyms) + 1)).tolist()
    rows = (
        (run.pk, at, name, index_days[at] if index_days else None, events[ends[at] : ends[at + 1]].tobytes())
        for at, name in enumerate(pseudonyms)
    )
    copy_rows(MinedPatient, ["run", "number", "pseudonym", "index_day", "events"], rows)


def events_of(patient: MinedPatient) -> NDArray[np.int32]:
    """Three rows: sequence, time and item."""
    return np.frombuffer(patient.events, "<i4").reshape(-1, 3).T


def save_by_item(run: Run, sequences: Sequences, patterns: PatternSet) -> None:
    order = np.argsort(sequences.item, kind="stable")
    moments = moment_of(sequences.sequence, sequences.time)[order]
    ends = np.searchsorted(sequences.item[order], np.arange(len(sequences.items) + 1))
    for item in np.unique(patterns.items[patterns.items != NO_ITEM]).tolist():
        save_arrays(run, f"item {item}", {"moments": moments[ends[item] : ends[item + 1]]})


def moments_of(run: Run, items: Sequence[int]) -> list[NDArray[np.int64]]:
    names = [f"item {item}" for item in items]
    in_order = read_bytes(run.arrays.filter(name__in=names).order_by("pk"))
    moments = dict(zip(sorted(set(items)), map(unpack_arrays, in_order), strict=True))
    return [moments[item]["moments"] for item in items]
