"""The patients who have one pattern, and what happened to each, in time from their own day 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.patterns.matching import first_matches
from mining.engines.patterns.sequences import Item, Sequences
from mining.models.datasets import Case
from mining.models.studies import Run
from mining.services.bulk import load_arrays
from mining.services.patterns.records import date_of
from mining.services.patterns.results import Pattern, StoredResults, pseudonyms_of


@dataclass(frozen=True)
class Mark:
    time: int  # In microseconds.
    item: Item
    place: int  # In the match, from 1; 0 for an event that is no part of it.


@dataclass(frozen=True)
class Timeline:
    case: Case
    index_date: date | None  # None for those who may not see dates.
    in_case: bool
    in_control: bool
    marks: list[Mark]


def strongest_of(run: Run, case: Case) -> Pattern | None:
    """Of the run's first few patterns, the first that this case has."""
    patients = load_arrays(run, "patients")
    for patient in np.flatnonzero(patients["pseudonym"] == case.pseudonym.encode()):
        if number := int(patients["strongest"][patient]):
            return StoredResults(run).pattern(number - 1)
    return None


class Supporters:
    def __init__(self, results: StoredResults, pattern: Pattern) -> None:
        run, timing = results.run, results.summary["timing"]
        self._results, self._tick = results, timing["tick"]
        self._patients = load_arrays(run, "patients")
        self._sequences = Sequences(
            len(self._patients["pseudonym"]), results.items, **load_arrays(run, "sequences")
        )
        self._place = np.zeros(len(self._sequences.item), np.int8)
        # Under users' own rules of matching, who has the pattern is known, but not by which events.
        self.shows_matches = not run.arrays.filter(name="members").exists()
        if self.shows_matches:
            matches = first_matches(self._sequences, pattern.codes, timing["gap"], timing["span"])
            self._place[matches] = np.arange(1, len(pattern.codes) + 1)
            members = self._sequences.sequence[matches[:, 0]]
        else:
            stored = load_arrays(run, "members")
            members = stored["members"][slice(*stored["offsets"][pattern.number - 1 : pattern.number + 1])]
        has = np.zeros(2 * self._sequences.patient_count, np.bool_)
        has[members] = True
        self._case, self._control = has[0::2], has[1::2]

    def patients(self, side: str = "") -> NDArray[np.int64]:
        """Those who have it on the "case" side only, the "control" side only, on "both", or any of these."""
        case, control = self._case, self._control
        groups = {"case": case & ~control, "control": control & ~case, "both": case & control}
        return np.concatenate([np.flatnonzero(mask) for name, mask in groups.items() if side in ("", name)])

    def timelines(self, member: Member, patients: Sequence[int]) -> list[Timeline]:
        names = pseudonyms_of(self._patients["pseudonym"][list(patients)])
        cases = {
            case.pseudonym: case for case in self._results.run.study.dataset.cases.filter(pseudonym__in=names)
        }
        dated = member.can(Permission.SEE_IDENTITY) and "index_day" in self._patients
        return [
            Timeline(
                cases[name],
                date_of(self._patients["index_day"][patient]) if dated else None,
                bool(self._case[patient]),
                bool(self._control[patient]),
                self._marks(patient),
            )
            for patient, name in zip(patients, names, strict=True)
            if name in cases
        ]

    def _marks(self, patient: int) -> list[Mark]:
        sequences = self._sequences
        events = slice(*np.searchsorted(sequences.sequence, [2 * patient, 2 * patient + 2]))
        columns = (column[events].tolist() for column in (sequences.time, sequences.item, self._place))
        return [
            Mark(time * self._tick, sequences.items[item], place)
            for time, item, place in sorted(zip(*columns, strict=True))
        ]
