"""The patients behind an indicator's figures, and sending its misses for review."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.cases.services import cases
from mining.datasets.services.logs.storage import moment
from mining.engines.criteria.cases import Integers
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.measures import Status, unit_of
from mining.engines.indicators.periods import date_of, first_days, period_code
from mining.engines.indicators.statuses import StatusCount, miss_in_words, statuses_in_words
from mining.engines.parameters import InvalidParameter
from mining.engines.time_units import MINUTE, SECOND
from mining.indicators.services.measuring import Patients, definition_of
from mining.models.bulk import among, read_fields
from mining.models.datasets import Case
from mining.models.indicators import SavedIndicator
from mining.models.review import Assignment, Verdict
from mining.review.services import assigning
from mining.web.services.spreadsheets import spreadsheet_csv

MAX_SENT = 10_000
GROUPS = {"counted": "All who count", "misses": "The misses", "all": "All, with those left out"}
WHICH = [*GROUPS, *(it.name.lower() for it in Status if it != Status.OUTSIDE)]


@dataclass(frozen=True)
class Patient:
    case: Case
    monitor: int | None  # Where its newest events are, if the log does not have them yet.
    started: date | datetime | None  # When its clock started. None for a placeholder.
    period: str
    status: str
    standing: str  # The status in words.
    effect: str
    value: float | None
    per_unit: int  # A million for a time, whose value is in microseconds.
    wait: float | None
    is_miss: bool


class _Columns(NamedTuple):
    """What the list and its export both tell of some patients."""

    started: list[date | datetime | None]
    periods: list[str]
    standings: list[StatusCount]
    values: list[float | None]
    waits: list[float | None]


class Listing:
    """Some of an indicator's patients, the latest first. A slice gives its rows, so it can be paged."""

    def __init__(self, member: Member, indicator: SavedIndicator, period: str = "", which: str = "") -> None:
        member.require(Permission.SEE_IDENTITY)
        self.member, self.indicator, self.definition = member, indicator, definition_of(indicator)
        self._patients = Patients(indicator.dataset)
        self._found = found = self._patients.everyone(self.definition)
        self._misses, status = self.definition.misses(found), found.measured.status
        self._clocks = self._patients.starts + found.measured.clock
        self._firsts = first_days(found.day, self.definition.by)
        is_dated = (status != Status.OUTSIDE) & (status != Status.PLACEHOLDER)
        firsts = np.unique(self._firsts[is_dated]).tolist()
        self.periods = {period_code(it, self.definition.by): it for it in firsts}
        self.statuses = statuses_in_words(
            self.definition, np.bincount(status, minlength=len(Status)).tolist()
        )
        groups = {"counted": found.is_counted, "misses": self._misses, "all": status != Status.OUTSIDE}
        if (which := which or "counted") not in WHICH:
            raise InvalidParameter("which", "There is no such group of patients.")
        chosen = groups[which] if which in groups else status == Status[which.upper()]
        in_period = is_dated & (self._firsts == self.periods.get(period, np.nan)) if period else True
        self.miss_count = int((self._misses & in_period).sum())
        rows = np.flatnonzero(chosen & in_period)
        self.rows: Integers = rows[np.argsort(-self._clocks[rows], kind="stable")]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, page: slice) -> list[Patient]:
        found = Case.objects.in_bulk(self._patients.keys[self.rows[page]].tolist())
        rows, keys = self._with_a_case(self.rows[page], found)
        live, logged = self._patients.live, self._patients.cases.count
        return [
            Patient(
                case=found[key],
                monitor=int(live.monitors[row - logged]) if live and row >= logged else None,
                started=started,
                period=period,
                status=standing.status.name.lower(),
                standing=standing.title,
                effect=standing.effect,
                value=value,
                per_unit=SECOND if self.definition.measure.scale == "time" else 1,
                wait=wait,
                is_miss=bool(self._misses[row]),
            )
            for row, key, started, period, standing, value, wait in zip(
                rows.tolist(), keys, *self._columns(rows), strict=True
            )
        ]

    def unreviewed(self, count: int) -> dict[int, str]:
        """Map the keys of the log's first misses with no verdict and no reviewer to how each missed."""
        log, keys = self.indicator.dataset, self._patients.keys[self.rows]
        reviewed = Verdict.objects.filter(case__dataset=log, undone_at=None).values_list("case", flat=True)
        assigned = Assignment.objects.filter(case__dataset=log, until=None).values_list("case", flat=True)
        is_logged = self.rows < self._patients.cases.count
        rows = self.rows[is_logged & ~np.isin(keys, [*reviewed, *assigned])][:count]
        return {
            int(self._patients.keys[row]): miss_in_words(self.definition, self._found.measured, row)
            for row in rows.tolist()
        }

    def as_csv(self) -> bytes:
        named = Case.objects.filter(among(self._patients.keys[self.rows].tolist()))
        found, identifiers, pseudonyms = read_fields(named, "pk", "identifier", "pseudonym")
        place = {key: at for at, key in enumerate(found)}
        rows, keys = self._with_a_case(self.rows, place)
        order = [place[key] for key in keys]
        identifiers, pseudonyms = ([names[at] for at in order] for names in (identifiers, pseudonyms))
        started, periods, standings, values, waits = self._columns(rows)
        measure, unit = self.definition.measure, unit_of(self.definition.measure)
        status_names = [it.name.lower() for it in Status]
        table: dict[str, Sequence[object]] = {
            "case": cases.names_from(self.member, identifiers, pseudonyms),
            "pseudonym": pseudonyms,
            "period": periods,
            "clock_started": [it and it.isoformat() for it in started],
            "status": [status_names[it.status] for it in standings],
            "counts": [it.effect for it in standings],
            f"value{'_in_' + getattr(measure, 'unit', '') if measure.scale == 'time' else ''}": [
                it and round(it / unit, 4) for it in values
            ],
            "wait_in_minutes": [it and round(it / MINUTE, 2) for it in waits],
            "miss": self._misses[rows].astype(int).tolist(),
        }
        return spreadsheet_csv(table)

    def _with_a_case(self, rows: Integers, found: Collection[int]) -> tuple[Integers, list[int]]:
        """Keep the rows whose key was found, with those keys. A patient who is being erased has no case."""
        keys = self._patients.keys[rows]
        is_found = np.isin(keys, list(found))
        return rows[is_found], keys[is_found].tolist()

    def _columns(self, rows: Integers) -> _Columns:
        found, measured, zone = self._found, self._found.measured, self.member.hospital.zone
        is_dated = measured.status[rows] != Status.PLACEHOLDER
        started = np.full(len(rows), None)
        is_date, is_time = is_dated & found.on_date[rows], is_dated & ~found.on_date[rows]
        started[is_date] = [date_of(it) for it in found.day[rows[is_date]].tolist()]
        started[is_time] = [moment(it).astimezone(zone) for it in self._clocks[rows[is_time]].tolist()]
        codes = {first: code for code, first in self.periods.items()}
        standings = {int(it.status): it for it in self.statuses}
        waits = np.full(len(rows), np.nan) if measured.times is None else measured.times[rows]
        return _Columns(
            started.tolist(),
            [
                codes[first] if at else ""
                for first, at in zip(self._firsts[rows].tolist(), started, strict=True)
            ],
            [standings[it] for it in measured.status[rows].tolist()],
            _or_none(measured.value[rows]),
            _or_none(waits),
        )


def _or_none(values: Floats) -> list[float | None]:
    return [None if math.isnan(it) else it for it in values.tolist()]


@transaction.atomic
def send_misses(
    *,
    actor: Member,
    indicator: SavedIndicator,
    period: str = "",
    reviewer: Member | None = None,
    count: int = MAX_SENT,
) -> int:
    """Assign the latest misses that nobody has dealt with, and return how many. It needs no study.

    With no `reviewer`, they are shared among the physicians.
    """
    actor.require(Permission.ASSIGN_REVIEWS)
    physicians = [reviewer] if reviewer else list(actor.hospital.members_who_can(Permission.REVIEW))
    if not physicians:
        raise Refusal("The hospital has no physician to review them. An admin can invite one.")
    misses = Listing(actor, indicator, period, "misses").unreviewed(count)
    chosen = list(Case.objects.filter(pk__in=misses).order_by("pk"))
    for place, physician in enumerate(physicians[: len(chosen)]):
        theirs = chosen[place :: len(physicians)]
        reasons = [f"{misses[case.pk]}.\nA miss of the indicator “{indicator}”." for case in theirs]
        assigning.assign(actor=actor, cases=theirs, reviewer=physician, reasons=reasons)
    return len(chosen)
