"""The patients behind an indicator's figures, and sending its misses for review."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
from django.db import transaction
from django.utils.timezone import localtime

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.cases.services import cases
from mining.datasets.services.logs.storage import moment
from mining.engines import words
from mining.engines.criteria.cases import Integers
from mining.engines.indicators.measures import Status, in_words, unit_of
from mining.engines.indicators.periods import date_of, first_days, period_code
from mining.engines.indicators.statuses import statuses_in_words
from mining.engines.parameters import InvalidParameter
from mining.engines.time_units import MINUTE, SECOND
from mining.indicators.services.measuring import Patients, definition_of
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
        rows, patients = self.rows[page].tolist(), self._patients
        keys = patients.keys[rows].tolist()
        found = Case.objects.in_bulk(keys)
        # A patient who is being erased at this moment has no case.
        return [
            self._patient(row, case) for row, key in zip(rows, keys, strict=True) if (case := found.get(key))
        ]

    def unreviewed(self, count: int) -> dict[int, str]:
        """Map the keys of the log's first cases with no verdict and no reviewer to how each stands."""
        log, keys = self.indicator.dataset, self._patients.keys[self.rows]
        reviewed = Verdict.objects.filter(case__dataset=log, undone_at=None).values_list("case", flat=True)
        assigned = Assignment.objects.filter(case__dataset=log, until=None).values_list("case", flat=True)
        is_logged = self.rows < self._patients.cases.count
        rows = self.rows[is_logged & ~np.isin(keys, [*reviewed, *assigned])][:count]
        return {int(self._patients.keys[row]): self._standing(row) for row in rows.tolist()}

    def _standing(self, row: int) -> str:
        """Give the patient's own time or value if they have one, or else their status."""
        measured, scale = self._found.measured, self.definition.measure.scale
        if measured.status[row] == Status.LATE and measured.times is not None:
            return f"The wait was {words.duration(measured.times[row])}"
        if scale != "share":
            return f"For this patient it was {in_words(measured.value[row], scale)}"
        return next(it.title for it in self.statuses if it.status == measured.status[row])

    def as_csv(self) -> bytes:
        rows, measure = self[:], self.definition.measure
        table: dict[str, Sequence[object]] = {
            "case": [cases.name_of(self.member, it.case) for it in rows],
            "pseudonym": [it.case.pseudonym for it in rows],
            "period": [it.period for it in rows],
            "clock_started": [it.started and it.started.isoformat() for it in rows],
            "status": [it.status for it in rows],
            "counts": [it.effect for it in rows],
            f"value{'_in_' + getattr(measure, 'unit', '') if measure.scale == 'time' else ''}": [
                it.value and round(it.value / unit_of(measure), 4) for it in rows
            ],
            "wait_in_minutes": [it.wait and round(it.wait / MINUTE, 2) for it in rows],
            "miss": [int(it.is_miss) for it in rows],
        }
        return spreadsheet_csv(table)

    def _patient(self, row: int, case: Case) -> Patient:
        measured, live, logged = self._found.measured, self._patients.live, self._patients.cases.count
        standing = next(it for it in self.statuses if it.status == measured.status[row])
        started: date | datetime | None = None
        if standing.status != Status.PLACEHOLDER:
            is_date = self._found.on_date[row]
            at = moment(int(self._clocks[row]))
            started = date_of(self._found.day[row]) if is_date else localtime(at, self.member.hospital.zone)
        wait = np.nan if measured.times is None else measured.times[row]
        return Patient(
            case=case,
            monitor=int(live.monitors[row - logged]) if live and row >= logged else None,
            started=started,
            period=period_code(self._firsts[row], self.definition.by) if started else "",
            status=standing.status.name.lower(),
            standing=standing.title,
            effect=standing.effect,
            value=None if np.isnan(measured.value[row]) else float(measured.value[row]),
            per_unit=SECOND if self.definition.measure.scale == "time" else 1,
            wait=None if np.isnan(wait) else float(wait),
            is_miss=bool(self._misses[row]),
        )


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
        reasons = [f"A miss of the indicator “{indicator}”. {misses[case.pk]}" for case in theirs]
        assigning.assign(actor=actor, cases=theirs, reviewer=physician, reasons=reasons)
    return len(chosen)
