"""Looks up some of the records of any patients, each over their own span of days."""

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.claims import Records
from mining.engines.patterns.sequences import Integers, moment_of
from mining.engines.spans import spans

EVER = 10**7  # More days than lie between any two dates.


class History:
    """The records of the wanted codes. Patients may be asked for twice, and spans include both ends."""

    def __init__(self, records: Records, wanted: NDArray[np.bool_]) -> None:
        self._rows = np.flatnonzero(wanted[records.code]).astype(np.int32)
        self._moments = moment_of(records.patient[self._rows], records.day[self._rows])
        if (self._moments[1:] < self._moments[:-1]).any():
            self._rows = self._rows[np.argsort(self._moments, kind="stable")]
            self._moments.sort(kind="stable")

    def has(self, patient: Integers, first: Integers, last: Integers) -> NDArray[np.bool_]:
        return self._places(patient, first, last)[1] > 0

    def between(self, patient: Integers, first: Integers, last: Integers) -> tuple[Integers, Integers]:
        """Return the rows of the records, and for each the place in `patient` that asked for it."""
        begins, counts = self._places(patient, first, last)
        return self._rows[spans(begins, counts)], np.repeat(np.arange(len(patient), dtype=np.int32), counts)

    def _places(self, patient: Integers, first: Integers, last: Integers) -> tuple[Integers, Integers]:
        begins = np.searchsorted(self._moments, moment_of(patient, first))
        return begins, np.searchsorted(self._moments, moment_of(patient, last), "right") - begins
