"""What a member sees of an indicator: its chart, its sentence and its totals."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import in_words
from mining.engines.indicators.periods import By, date_of, period_name
from mining.engines.indicators.published import agreeing, published, two_digits
from mining.engines.indicators.reading import Reading, read_chart
from mining.engines.indicators.series import Period
from mining.engines.indicators.statuses import statuses_in_words
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.indicators.results import Figures, undated_period
from mining.indicators.services import indicators, stored
from mining.indicators.services.measuring import Patients, definition_of
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator, StoredFigures


class Change(NamedTuple):
    day: date
    note: str


class Standing(NamedTuple):
    title: str
    patients: str
    effect: str
    status: str  # As the list of patients takes it.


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
        if not self.disclosure:
            return exact
        if own := self.figures.series.get(self.definition.by):
            exact = agreeing(exact, read_chart(self.definition, own), self.definition.by)
        return published(exact, self.definition.measure.scale, self.disclosure)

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
    def miss_meaning(self) -> str:
        return who_is_a_miss(self.definition, Visibility())

    @property
    def changes(self) -> list[Change]:
        days, notes = sorted(self.definition.changes), self.indicator.change_notes
        if self.disclosure:  # In the middle of its quarter.
            return [Change(date(it.year, (it.month - 1) // 3 * 3 + 2, 15), "") for it in days]
        return [Change(day, notes.get(day.isoformat(), "")) for day in days]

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
    def statuses(self) -> list[Standing]:
        """Each way in which patients stand, with their number and which way they count."""
        rows = statuses_in_words(self.definition, self.figures.statuses)
        return [Standing(it.title, self.count(it.patients), it.effect, it.status.name.lower()) for it in rows]

    @property
    def waits(self) -> dict[str, str]:
        """Each `wait` in words."""
        version = self.indicator.dataset.version
        return {
            it: HIDDEN if (wait := self.wait(it)) is None else version.duration(wait)
            for it in self.figures.waits
        }

    def wait(self, among: str) -> float | None:
        """Return the median wait of "all" who had the second event after the first, or of the "late"."""
        median, patients = self.figures.waits.get(among, (None, 0))
        return None if self._is_small(int(patients)) else median

    @property
    def latest(self) -> tuple[str, str] | None:
        """The name and the figure of the last period that is not provisional."""
        last = next((it.period for it in reversed(self.reading.points) if not it.period.is_provisional), None)
        return (period_name(last.first_day, self.by), self.figure_of(last)) if last else None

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


def who_is_a_miss(definition: Indicator, visibility: Visibility) -> str:
    measure, is_higher_better = definition.measure, definition.direction > 0
    if measure.scale == "share":
        verb = "does not meet this standard" if is_higher_better else "has this outcome"
        return f"A miss is a patient who {verb}: {measure.describe(visibility)}."
    if definition.goal is None:
        end = "lowest" if is_higher_better else "highest"
        return f"There is no target, so a miss is a patient in the {end} 25%."
    side = "under" if is_higher_better else "over"
    return f"A miss is a patient {side} the target of {in_words(definition.goal, measure.scale)}."


def disclosure_for(member: Member) -> Disclosure | None:
    return None if member.can(Permission.SEE_IDENTITY) else Disclosure()


def shown_to(member: Member, indicator: SavedIndicator) -> Shown:
    """Return an indicator with its present figures. Get it from `lookups`, which checks who may see it."""
    patients, kept = Patients(indicator.dataset), stored.current(indicator)
    return _shown(
        member, indicator, patients, kept if kept and kept.live_basis == patients.live_basis else None
    )


def all_shown_to(member: Member, log: Dataset | None = None) -> list[Shown]:
    """Return the indicators of a log or of the hospital. They may lag behind live events."""
    found = indicators.indicators_of(member, log)
    patients = {it.dataset_id: Patients(it.dataset) for it in found}
    return [_shown(member, it, patients[it.dataset_id], stored.current(it)) for it in found]


def preview(member: Member, indicator: SavedIndicator, definition: Indicator) -> Shown:
    """Return what the indicator would show with this definition, and store nothing."""
    patients = Patients(indicator.dataset)
    definition = indicators.completed(member, indicator, definition, patients)
    if problem := (figures := patients.figures(definition)).problem:
        raise Refusal(problem)
    return Shown(indicator, definition, figures, disclosure_for(member))


def _shown(
    member: Member, indicator: SavedIndicator, patients: Patients, kept: StoredFigures | None
) -> Shown:
    definition = definition_of(indicator)
    figures = Figures.from_json(kept.figures) if kept else patients.figures(definition)
    behind_since = kept.computed_at if kept and kept.live_basis != patients.live_basis else None
    return Shown(indicator, definition, figures, disclosure_for(member), behind_since)
