"""Finds and hides results and resources that are free text, and so may name a patient.

Each value is judged by itself, and by its column's `codes`: those that the log shows to be harmless.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.measurements import BOUND, FLAG, LONG_FROM, SHORT_NUMBER, UNIT
from mining.engines.logs.record_numbers import FOUR_DIGITS, LONG_NUMBER, own_identifiers, unlike_measurements

COLUMNS = ("result", "resource")
HIDDEN = "(free text)"  # Stands in for a value that is withheld.
MAX_CODE_LENGTH = 40
MIN_CASES_OF_A_CODE = 5
ANY_LONG_NUMBER = "a=00000; b=00000"  # No log's code, so it is free text exactly where record numbers are.
# Among a column's codes, this says that other long numbers are withheld. It is too long to be a code.
HAS_RECORD_NUMBERS = "(some numbers of five to seven digits may be record numbers)"
# The same two, for numbers of four digits.
ANY_FOUR_DIGITS = "a=0000; b=0000"
HAS_SHORT_RECORD_NUMBERS = "(some numbers below ten thousand may be record numbers)"

# Eight digits in a row are more likely a record number, a telephone number or a date than a measurement.
_NUMBER = rf"[-+−]?{SHORT_NUMBER}"
_PAIR = r"\d{1,3}(?:[.,]\d+)? ?[-–/:] ?\d{1,3}(?:[.,]\d+)?"  # A range, a blood pressure or a titre.
_MEASUREMENT = rf"{BOUND}{{0,2}} ?(?:{_NUMBER}|{_PAIR}) ?{UNIT}?{FLAG}?"
_STANDARD_WORD = (
    r"pos(?:itive)?|neg(?:ative)?|(?:ab)?normal|high|low|yes|no|true|false|(?:not )?detected|present|absent"
    r"|.|[-+]{2,4}"
)
_PLAIN = rf"(?:{_MEASUREMENT}|{_STANDARD_WORD})"
# The reader joins several result columns as "systolic=120; diastolic=80".
_ALWAYS_SHOWN = re.compile(rf"{_PLAIN}|(?>[^=;]+={_PLAIN}(?:; |\Z)){{2,}}", re.IGNORECASE)
_LONG_NUMBER = re.compile(LONG_NUMBER)
_FOUR_DIGITS = re.compile(FOUR_DIGITS)
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+|\b(?:19|20)\d\d-?[01]\d-?[0-3]\d(?!\d)"
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d",
    re.IGNORECASE,
)


def find_free_text(
    log: EventLog, columns: Sequence[str] = COLUMNS, *, patients: TextColumn | None = None
) -> dict[str, list[str]]:
    """Return each column that holds free text, with its values that are codes and may be shown.

    Give the log under its identifiers, and `patients` if its cases are stays whose patient is known.
    """
    found = {}
    for column in columns:
        values: TextColumn = getattr(log, column)
        codes = _codes(log, values, patients)
        if any(is_free_text(name, codes) for name in values.names):
            found[column] = sorted(codes)
    return found


def is_free_text(value: str, codes: Collection[str]) -> bool:
    if not value or value in codes:
        return False
    if HAS_RECORD_NUMBERS in codes and _LONG_NUMBER.search(value):
        return True
    if HAS_SHORT_RECORD_NUMBERS in codes and _FOUR_DIGITS.search(value):
        return True
    return not _ALWAYS_SHOWN.fullmatch(value)


def codes_among(codes: Collection[str], values: Collection[str]) -> list[str]:
    """Return the codes that a part of the log needs, if it has only these values."""
    return sorted({*values, HAS_RECORD_NUMBERS, HAS_SHORT_RECORD_NUMBERS}.intersection(codes))


def holds_date(value: str) -> bool:
    return bool(_DATE.search(value))


def _codes(log: EventLog, values: TextColumn, patients: TextColumn | None) -> set[str]:
    """Return the values that several patients share. If record numbers are left, add the other numbers."""
    own = own_identifiers(log, values, patients)
    doubtful = unlike_measurements(log, values).union(own)
    shared = _shared_values(log, values, doubtful, _patient_of_case(log, patients))
    withheld, marks = doubtful - shared, set()
    if any(map(_LONG_NUMBER.search, withheld)):
        marks.add(HAS_RECORD_NUMBERS)
    if any(own[it] < LONG_FROM for it in withheld.intersection(own)):
        marks.add(HAS_SHORT_RECORD_NUMBERS)
    if not marks:
        return shared
    measurements = {it for it in values.names if is_free_text(it, marks) and not is_free_text(it, ())}
    return shared | marks | (measurements - withheld)


def _patient_of_case(log: EventLog, patients: TextColumn | None) -> NDArray[np.int64]:
    """Number the patients. A case that names none is a patient of its own."""
    cases = np.arange(log.case_count)
    return np.where(patients.codes >= 0, patients.codes + log.case_count, cases) if patients else cases


def _shared_values(
    log: EventLog, values: TextColumn, doubtful: Collection[str], patient_of_case: NDArray[np.int64]
) -> set[str]:
    """Return the short values that several patients share, apart from dates and those shown anyway."""
    counts = np.bincount(values.codes + 1, minlength=len(values.names) + 1)[1:]
    is_candidate = np.zeros(len(values.names) + 1, bool)  # The last place is that of NO_VALUE.
    for code in np.flatnonzero(counts >= MIN_CASES_OF_A_CODE).tolist():
        name = values.names[code]
        is_candidate[code] = (
            len(name) <= MAX_CODE_LENGTH
            and (name in doubtful or is_free_text(name, ()))
            and not holds_date(name)
        )
    # So many events cannot all be a few patients'.
    most_events = np.bincount(patient_of_case, log.lengths).max(initial=0)
    is_code = is_candidate[:-1] & (counts >= MIN_CASES_OF_A_CODE * most_events)
    is_candidate[:-1] &= ~is_code
    events = np.flatnonzero(is_candidate[values.codes])
    pairs = np.sort(patient_of_case[log.case_of_event[events]] * len(values.names) + values.codes[events])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique hashes, and is ten times slower.
    is_code |= np.bincount(pairs % max(len(values.names), 1), minlength=len(is_code)) >= MIN_CASES_OF_A_CODE
    return {values.names[code] for code in np.flatnonzero(is_code).tolist()}


def _withheld(value: str, codes: Collection[str]) -> str:
    return HIDDEN if is_free_text(value, codes) else value


def without_free_text(log: EventLog, codes: Mapping[str, Collection[str]]) -> EventLog:
    """Hide the free text in each column that `codes` has. Events keep their places."""
    for column, shown in codes.items():
        values: TextColumn = getattr(log, column)
        masked = values.renamed([_withheld(name, shown) for name in values.names])
        log = replace(log, result=masked) if column == "result" else replace(log, resource=masked)
    return log


def events_without_free_text(events: Sequence[Event], codes: Mapping[str, Collection[str]]) -> list[Event]:
    return [
        event._replace(**{column: _withheld(getattr(event, column), codes[column]) for column in codes})  # type: ignore[arg-type]
        for event in events
    ]
