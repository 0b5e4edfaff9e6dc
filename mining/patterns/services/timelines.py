"""The patients who have one pattern, and what happened to each, in time from their own day 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.services.patient_claims import date_of
from mining.engines.patterns.matching import first_matches
from mining.engines.patterns.sequences import CASE, Item, moment_of, sequence_of
from mining.engines.words import WholeDays
from mining.models.datasets import Case
from mining.models.patterns import MinedPatient
from mining.patterns.results.runs import Pattern, PatternResults
from mining.patterns.services.sequences import events_of


@dataclass(frozen=True)
class TimelineEvent:
    """One event on a patient's timeline."""

    time: int  # In microseconds.
    item: Item
    on_case_side: bool
    place: int  # In the match, from 1; 0 for an event that is no part of it.


@dataclass(frozen=True)
class PatientTimeline:
    """One patient's events, with those that match a pattern numbered."""

    case: Case
    index_date: date | None  # None for those who may not see dates.
    in_case: bool
    in_control: bool
    marks: list[TimelineEvent]


def marks_of(
    results: PatternResults, patient: MinedPatient, places: Mapping[tuple[int, int], int]
) -> list[TimelineEvent]:
    """Return a patient's events as marks. `places` numbers the events of a match, by moment and item."""
    sequence, time, item = events_of(patient)
    calendar, tick = results.calendar, results.timing.tick
    elapsed, in_days = (
        calendar.elapsed(sequence >> 1, time) if calendar else (time, np.zeros(len(time), bool))
    )
    columns = time, item, sequence & 1 == CASE, moment_of(sequence, time), elapsed, in_days
    rows = sorted(zip(*(column.tolist() for column in columns), strict=True))
    return [
        TimelineEvent(
            WholeDays(ticks * tick) if is_days else ticks * tick,
            results.items[code],
            side,
            places.get((moment, code), 0),
        )
        for _, code, side, moment, ticks, is_days in rows
    ]


def index_date(member: Member, patient: MinedPatient) -> date | None:
    dated = patient.index_day is not None and member.can(Permission.SEE_IDENTITY)
    return date_of(patient.index_day or 0) if dated else None


class Supporters:
    """The patients who have one pattern."""

    def __init__(self, results: PatternResults, pattern: Pattern) -> None:
        self._results, self._codes = results, pattern.codes
        if results.summary.shows_matches:
            places = results.moments_of(pattern.codes)
            self._matches = first_matches(places, results.timing.gap, results.timing.span, results.calendar)
            self._members = sequence_of(self._matches[:, 0])
        else:
            members, offsets = results.members()
            self._matches = np.empty((0, len(pattern.codes)), np.int64)
            self._members = members[offsets[pattern.number - 1] : offsets[pattern.number]]
        has = np.zeros(2 * results.patient_count, np.bool_)
        has[self._members] = True
        self._case, self._control = has[0::2], has[1::2]

    def patients(self, side: str = "") -> NDArray[np.int64]:
        """Return those who have it on one `side` only ("case" or "control"), on "both", or on any."""
        case, control = self._case, self._control
        groups = {"case": case & ~control, "control": control & ~case, "both": case & control}
        return np.concatenate([np.flatnonzero(mask) for name, mask in groups.items() if side in ("", name)])

    def timelines(self, member: Member, patients: Sequence[int]) -> list[PatientTimeline]:
        run = self._results.run
        mined = {patient.number: patient for patient in run.mined_patients.filter(number__in=patients)}
        named = run.study.dataset.cases.filter(pseudonym__in=[it.pseudonym for it in mined.values()])
        cases = {case.pseudonym: case for case in named}
        return [
            PatientTimeline(
                cases[patient.pseudonym],
                index_date(member, patient),
                bool(self._case[patient.number]),
                bool(self._control[patient.number]),
                marks_of(self._results, patient, self._places(patient.number)),
            )
            for patient in map(mined.__getitem__, patients)
        ]

    def _places(self, patient: int) -> dict[tuple[int, int], int]:
        matches = self._matches[slice(*np.searchsorted(self._members, [2 * patient, 2 * patient + 2]))]
        return {
            event: place
            for moments in matches.tolist()
            for place, event in enumerate(zip(moments, self._codes, strict=True), 1)
        }
