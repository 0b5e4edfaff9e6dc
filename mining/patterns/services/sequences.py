"""A study's sequences, stored by patient, so that no page loads them all."""

from collections.abc import Sequence
from itertools import count, repeat

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.sequences import Sequences
from mining.models.bulk import copy_rows, cut
from mining.models.patterns import MinedPatient
from mining.models.studies import Run


def save_by_patient(
    run: Run, sequences: Sequences, pseudonyms: Sequence[str], index_days: Sequence[int] | None
) -> None:
    events = np.column_stack([sequences.sequence, sequences.time, sequences.item]).astype("<i4", copy=False)
    ends = np.searchsorted(sequences.sequence, 2 * np.arange(len(pseudonyms) + 1))
    packed = cut(events.tobytes(), ends * 3 * events.itemsize)
    rows = zip(repeat(run.pk), count(), pseudonyms, index_days or repeat(None), packed)
    copy_rows(MinedPatient, ["run", "number", "pseudonym", "index_day", "events"], rows)


def events_of(patient: MinedPatient) -> NDArray[np.int32]:
    """Return a patient's events as three rows: sequence, time and item."""
    return np.frombuffer(patient.events, "<i4").reshape(-1, 3).T
