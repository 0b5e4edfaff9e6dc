"""What a member sees of an indicator: its chart, its sentence and its totals."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import in_words
from mining.engines.indicators.periods import By, date_of
from mining.engines.indicators.published import published, two_digits
from mining.engines.indicators.reading import Reading, read_chart
from mining.engines.indicators.series import Period
from mining.engines.indicators.statuses import statuses_in_words
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.indicators.results import Figures, undated_period
from mining.indicators.services import indicators, stored
from mining.indicators.services.measuring import Patients, definition_of
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator


class Change(NamedTuple):
    day: date
    note: str


@dataclass(frozen=True, eq=False)
class Shown:
    """An indicator, as one member may see it. Pages use all but `figures`, which are exact."""

    indicator: SavedIndicator
    definition: Indicator
    figures: Figures
    disclosure: Disclosure | None = None  # For a reader who gets quarters and no small counts.
    behind_since: datetime | None = None  # Live events that came after this are not counted yet.

    @property
    def by(self) -> By:
        return undated_period(self.definition) if self.disclosure else self.definition.by

    @property
    def problem(self) -> str:
        return self.figures.problem

    @cached_property
    def reading(self) -> Reading:
        if self.problem:
            return Reading([], "unknown", f"Paused. {self.problem}", "")
        exact = read_chart(self.definition, self.figures.series[self.by], self.by)
        return published(exact, self.definition.measure.scale, self.disclosure) if self.disclosure else exact

    @property
    def description(self) -> str:
        return self.definition.measure.describe(Visibility())

    @property
    def population(self) -> list[str]:
        return [it.describe(Visibility()) for it in self.definition.population]

    @property
    def exclusions(self) -> list[str]:
        return [it.describe(Visibility()) for it in self.definition.exclusions]

    @property
    def target(self) -> str:
        if (goal := self.definition.goal) is None:
            return ""
        return f"{'at least' if self.definition.direction > 0 else 'at most'} {self.words(goal)}"

    @property
    def changes(self) -> list[Change]:
        notes = {} if self.disclosure else self.indicator.change_notes
        return [Change(day, notes.get(day.isoformat(), "")) for day in sorted(self.definition.changes)]

    @property
    def data_end(self) -> date | None:
        return None if self.disclosure or self.figures.last_day is None else date_of(self.figures.last_day)

    @property
    def overall(self) -> str:
        """The figure of all periods together, such as "342 of 823 (41.6%)"."""
        it = self.figures
        value = it.median if self.definition.measure.scale == "time" else it.total / max(it.counted, 1)
        return self._figure(it.total, it.counted, value or 0) if it.counted else ""

    @property
    def statuses(self) -> list[tuple[str, str, str]]:
        """Each way in which patients stand, with their number and which way they count."""
        rows = statuses_in_words(self.definition, self.figures.statuses)
        return [(it.title, self.count(it.patients), it.effect) for it in rows]

    @property
    def waits(self) -> dict[str, str]:
        """The median wait of "all" who had the second event after the first, and of the "late"."""
        return {
            name: HIDDEN if self._is_small(int(patients)) else self.indicator.dataset.version.duration(median)
            for name, (median, patients) in self.figures.waits.items()
        }

    def figure_of(self, period: Period) -> str:
        """Say the figure of one of the reading's points."""
        exact = self._exact[period.first_day]
        return self._figure(exact.numerator, exact.denominator, exact.value)

    def words(self, value: float) -> str:
        return in_words(value, self.definition.measure.scale)

    def count(self, count: int) -> str:
        return self.disclosure.count(count) if self.disclosure else f"{count:,}"

    @cached_property
    def _exact(self) -> dict[int, Period]:
        return {it.first_day: it for it in self.figures.series[self.by]}

    def _is_small(self, *counts: int) -> bool:
        return bool(self.disclosure and self.disclosure.is_small(*counts))

    def _figure(self, total: float, patients: int, value: float) -> str:
        scale, part = self.definition.measure.scale, round(total)
        if scale == "share":
            is_small = self._is_small(patients - part)
            return HIDDEN if is_small else (self.disclosure or words).part_of_whole(part, patients)
        if self._is_small(patients, part * (scale == "count")):
            return HIDDEN
        whole = f"{self.count(patients)} patient{'s' * (patients != 1)}"
        if scale == "volume":
            return whole
        return f"{self.words(two_digits(value) if self.disclosure and scale == 'count' else value)} ({whole})"


def disclosure_for(member: Member) -> Disclosure | None:
    return None if member.can(Permission.SEE_IDENTITY) else Disclosure()


def shown_to(member: Member, indicator: SavedIndicator) -> Shown:
    """Return an indicator with its present figures. Get it from `lookups`, which checks who may see it."""
    return _shown(member, indicator, Patients(indicator.dataset))


def all_shown_to(member: Member, log: Dataset | None = None) -> list[Shown]:
    """Return the indicators of a log or of the hospital, from stored figures. This is for dashboards."""
    found = indicators.indicators_of(member, log)
    patients = {it.dataset_id: Patients(it.dataset) for it in found}
    return [_shown(member, it, patients[it.dataset_id]) for it in found]


def _shown(member: Member, indicator: SavedIndicator, patients: Patients) -> Shown:
    definition, kept = definition_of(indicator), getattr(indicator, "stored", None)
    is_current = kept and kept.basis == stored.basis_of(indicator)
    figures = Figures.from_json(kept.figures) if kept and is_current else patients.figures(definition)
    return Shown(indicator, definition, figures, disclosure_for(member))
