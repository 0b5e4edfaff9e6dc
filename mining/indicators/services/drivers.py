"""What goes with a miss of an indicator, as one reader may see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.paging import LazyRows
from mining.cases.services import criteria
from mining.cases.services.factors import known_in
from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.drivers import Driver, Drivers, find_drivers
from mining.engines.indicators.factors import NONE_YET, Factor, Known
from mining.engines.indicators.measures import in_words
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.engines.stats.stepwise import ALPHA
from mining.indicators.services.measuring import Patients, definition_of
from mining.indicators.services.readings import disclosure_for, who_is_a_miss
from mining.models.datasets import Case
from mining.models.indicators import SavedIndicator

Standing = Literal["driver", "explained", "unrelated"]


class Rate(NamedTuple):
    """The misses among some patients. Under a disclosure, a number is rounded, or None if it is small."""

    place: int  # Among its factor's levels.
    label: str
    text: str
    patients: int | None
    misses: int | None
    adjusted: float | None = None  # Never under a disclosure, since it would undo the rounding.

    @property
    def share(self) -> float | None:
        return None if self.misses is None or not self.patients else self.misses / self.patients


class Tested(NamedTuple):
    key: str
    title: str
    standing: Standing
    sentence: str
    levels: Sequence[Rate]
    p_alone: float | None
    p_adjusted: float | None


class Counted(NamedTuple):
    """A patient in a list. The wait is in microseconds."""

    case: Case
    is_miss: bool
    wait: float | None


def key_of(factor: Factor) -> str:
    return f"{factor.kind}:{factor.name}"


@dataclass(frozen=True, eq=False)
class Analysis:
    """An indicator's misses in its log's current version. Raises `Refusal` if it cannot be measured."""

    indicator: SavedIndicator
    patients: Patients
    visibility: Visibility
    disclosure: Disclosure | None
    days: range | None = None  # Only the patients whose clock started on these.

    @classmethod
    def shown_to(cls, member: Member, indicator: SavedIndicator) -> Self:
        log = indicator.dataset
        return cls(indicator, Patients(log), criteria.visibility_of(member, log), disclosure_for(member))

    @cached_property
    def definition(self) -> Indicator:
        return definition_of(self.indicator)

    @cached_property
    def evaluation(self) -> Evaluation:
        if self.definition.measure.scale == "volume":
            raise Refusal("A number of patients has no misses, and so no drivers.")
        found = self.patients.of_version(self.definition)
        if self.days is None:
            return found
        inside = (found.day >= self.days.start) & (found.day < self.days.stop)
        measured = replace(found.measured, value=np.where(inside, found.measured.value, np.nan))
        return replace(found, measured=measured)

    @cached_property
    def known(self) -> Known:
        return known_in(self.patients.cases.version, self.visibility, self.disclosure)

    @cached_property
    def found(self) -> Drivers:
        """Exact, and so not for pages."""
        found = find_drivers(self.definition, self.evaluation, self.patients.cases, self.known)
        if self.disclosure and self.disclosure.is_small(len(found.rows)):
            return replace(found, tested=[], factors=[], hindsight=[])
        return found

    @property
    def hindsight(self) -> Sequence[str]:
        return self.found.hindsight

    @property
    def overall(self) -> Rate:
        return self.rate(0, "All included patients", len(self.found.rows), int(self.found.is_miss.sum()))

    @property
    def meaning(self) -> str:
        return who_is_a_miss(self.definition, self.visibility)

    @property
    def cutoff(self) -> str:
        """Say where the worst quarter begins, if that is what makes a miss."""
        definition, found, scale = self.definition, self.found, self.definition.measure.scale
        if self.disclosure or scale == "share" or definition.goal is not None or not found.is_miss.any():
            return ""
        values = self.evaluation.measured.value[found.rows[found.is_miss]]
        edge, side = (values.max(), "less") if definition.direction > 0 else (values.min(), "more")
        return f"Here that is {in_words(edge, scale)} or {side}."

    @property
    def sentence(self) -> str:
        if not len(self.found.rows):
            return "No patient is included in this indicator yet."
        if self.overall.text == HIDDEN:
            return "Too few patients are included for their drivers to be shown."
        missed = f"{words.capitalised(self.overall.text)} patients are misses."
        if not self.tested:
            return f"{missed} There are too few misses, or too few others, to look for drivers."
        tried = words.counted(len(self.tested), "factor")
        if not self.drivers:
            return f"{missed} Of {tried} tried, none is clearly associated with misses."
        titles = words.listed(it.title for it in self.drivers)
        verb = "is" if len(self.drivers) == 1 else "are"
        return f"{missed} Of {tried} tried, {len(self.drivers)} {verb} associated with misses: {titles}."

    @cached_property
    def tested(self) -> list[Tested]:
        return [self._tested(it) for it in self.found.tested]

    @property
    def drivers(self) -> list[Tested]:
        return [it for it in self.tested if it.standing == "driver"]

    @property
    def explained(self) -> list[Tested]:
        return [it for it in self.tested if it.standing == "explained"]

    @property
    def unrelated(self) -> list[Tested]:
        return [it for it in self.tested if it.standing == "unrelated"]

    def rate(self, place: int, label: str, patients: int, misses: int, adjusted: float | None = None) -> Rate:
        if not (rule := self.disclosure):
            return Rate(place, label, words.part_of_whole(misses, patients), patients, misses, adjusted)
        few, others = rule.is_small(misses), rule.is_small(patients - misses)
        if rule.is_small(patients) or (few and others):
            return Rate(place, label, HIDDEN, None, None)
        if few or others:
            text = f"{'all but ' * others}{rule.limit} or fewer of {rule.count(patients)}"
            return Rate(place, label, text, round(rule.bar(patients) or 0), None)
        whole, part = (round(rule.bar(it) or 0) for it in (patients, misses))
        return Rate(place, label, rule.part_of_whole(misses, patients), whole, part)

    def of_level(self, member: Member, factor: str, level: int | None, is_unit: bool) -> tuple[str, LazyRows]:
        """Name a level of a tested factor or of a funnel plot, and list its patients, the misses first.

        With no `factor`, they are all who count.
        """
        member.require(Permission.SEE_IDENTITY)
        found, measured = self.found, self.evaluation.measured
        factors = found.factors if is_unit else [it.factor for it in found.tested]
        title, own = self.overall.label, np.arange(len(found.rows))
        if factor:
            chosen = next((it for it in factors if key_of(it) == factor), None)
            if not chosen or level is None or level >= len(chosen.labels):
                raise Refusal("The indicator has no such factor or level. Its data may have changed.")
            title, own = f"{chosen.title}: {chosen.labels[level]}", own[chosen.level == level]
        times = measured.value if self.definition.measure.scale == "time" else measured.times
        waits = np.full(len(found.rows), np.nan) if times is None else times[found.rows]
        keys = self.patients.cases.keys[found.rows]

        def rows(page: list[int]) -> list[Counted]:
            cases = Case.objects.in_bulk(keys[page].tolist())
            return [
                Counted(case, bool(found.is_miss[at]), None if np.isnan(waits[at]) else float(waits[at]))
                for at in page
                if (case := cases.get(int(keys[at])))  # One that is being erased is gone.
            ]

        in_order = own[np.lexsort((-waits[own], ~found.is_miss[own]))]
        return title, LazyRows(in_order.tolist(), rows)

    def _tested(self, driver: Driver) -> Tested:
        levels = [self.rate(place, *it) for place, it in enumerate(driver.levels)]
        standing: Standing = (
            "driver" if driver.is_significant else "explained" if driver.p_alone <= ALPHA else "unrelated"
        )
        sentence = self._contrast(driver, [it for it in levels if it.text != HIDDEN])
        p_values = (None, None) if self.disclosure else (driver.p_alone, driver.p_adjusted)
        return Tested(key_of(driver.factor), driver.factor.title, standing, sentence, levels, *p_values)

    def _contrast(self, driver: Driver, shown: Sequence[Rate]) -> str:
        """Set the worst level against the best."""
        if len(shown) < 2:
            return "Its counts are too small to be shown."

        def share(rate: Rate) -> float:
            exact = driver.levels[rate.place]
            return exact.misses / exact.patients if exact.adjusted is None else exact.adjusted

        best, *_, worst = sorted(shown, key=share)
        if worst.label == NONE_YET:  # The finding is then the lack of a result, and not its value.
            others = [it for it in driver.levels if it.label != NONE_YET]
            rest = self.rate(0, "", sum(it.patients for it in others), sum(it.misses for it in others))
            lack = "With no result yet when the clock started"
            return f"{lack}, {worst.text} missed, against {rest.text} with one."
        high, low = words.quoted(worst.label), words.quoted(best.label)
        plain = f"With {high}, {worst.text} missed, against {best.text} with {low}."
        if worst.adjusted is None or best.adjusted is None:
            return plain
        adjusted = " against ".join(map(words.percent, (worst.adjusted, best.adjusted)))
        return f"{plain} Adjusted, that is {adjusted}."
