"""Compares an indicator before something was begun with the same after it was done."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean
from typing import Literal

from mining.engines.indicators.control_chart import Phase, Point, control_chart
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import in_words
from mining.engines.indicators.periods import By, day_number, period_name
from mining.engines.indicators.reading import RECENT, differ
from mining.engines.indicators.series import Period
from mining.engines.words import counted

Verdict = Literal["better", "worse", "no_clear_difference", "too_early", "no_baseline"]
MIN_PERIODS = 4  # On each side. With fewer, ranks cannot differ at 5%.
MAX_PERIODS = 12
WARNING_LIMIT = 2 / 3  # Of the way from the centre to a control limit: two sigma.


@dataclass(frozen=True)
class Side:
    """The periods on one side, and their figure together. For a time, that is the median period's."""

    periods: Sequence[Period]
    value: float
    words: str
    span: str

    @property
    def patients(self) -> int:
        return sum(it.denominator for it in self.periods)


@dataclass(frozen=True)
class Comparison:
    before: Side | None
    after: Side | None
    verdict: Verdict
    sentence: str


def compare(indicator: Indicator, series: Sequence[Period], begun: date, done: date) -> Comparison:
    """Compare the settled periods that ended before `begun` with those that began on or after `done`.

    Neither side reaches across another change in practice.
    """
    start, end, by = day_number(begun), day_number(done), indicator.by
    settled = [it for it in series if not it.is_provisional]
    earlier = [it for it in settled if it.first_day + it.days <= start][-MAX_PERIODS:]
    later = [it for it in settled if it.first_day >= end][:MAX_PERIODS]
    scale, changes = indicator.measure.scale, [day_number(it) for it in indicator.changes]
    first = control_chart(earlier, scale, changes)[-1] if earlier else None
    left_out = ""
    if first and (bad := _prompting(indicator, first)):
        first = control_chart([it.period for it in first.points if it.period not in bad], scale)[0]
        each = (f"{period_name(it.first_day, by)} ({in_words(it.value, scale)})" for it in bad)
        left_out = f" The figure before leaves out what was unusually bad: {', '.join(each)}."
    second = control_chart(later, scale, changes)[0] if later else None
    before, after = (_side(indicator, it) if it else None for it in (first, second))
    if not first or not before or len(before.periods) < MIN_PERIODS:
        why = _too_few(before, by, "before it began")
        return Comparison(before, after, "no_baseline", f"There is too little to compare with. {why}")
    if not second or not after or len(after.periods) < MIN_PERIODS:
        why = _too_few(after, by, "after it was done")
        return Comparison(before, after, "too_early", f"It is too early to tell. {why}{left_out}")
    figures = f"{after.words} after, against {before.words} before"
    if before.value == after.value or not differ(first, second):
        sentence = f"No clear difference: {figures}. Chance alone could explain that.{left_out}"
        return Comparison(before, after, "no_clear_difference", sentence)
    verdict: Verdict = "better" if indicator.direction * (after.value - before.value) > 0 else "worse"
    sentence = f"{verdict.capitalize()}, by more than chance: {figures}.{left_out}"
    return Comparison(before, after, verdict, sentence)


def _prompting(indicator: Indicator, before: Phase) -> list[Period]:
    """Return the last periods that were past the warning limit on the bad side, if enough others remain.

    They are likely to be why someone acted, and the return to the usual would be credited to the action.
    """

    def is_bad(point: Point) -> bool:
        centre, limit = point.centre or 0, (point.lower if indicator.direction > 0 else point.upper) or 0
        return indicator.direction * (centre - point.period.value) > WARNING_LIMIT * abs(limit - centre)

    bad = [it.period for it in before.points[-RECENT:] if is_bad(it)]
    return bad if len(before.points) - len(bad) >= MIN_PERIODS else []


def _side(indicator: Indicator, phase: Phase) -> Side:
    periods, value = [it.period for it in phase.points], fmean(it.centre or 0 for it in phase.points)
    first, last = (period_name(it.first_day, indicator.by) for it in (periods[0], periods[-1]))
    span = first if first == last else f"{first} to {last}"
    return Side(periods, value, in_words(value, indicator.measure.scale), span)


def _too_few(side: Side | None, by: By, when: str) -> str:
    have = len(side.periods) if side else "none"
    return f"That takes {counted(MIN_PERIODS, f'complete {by}')} {when}, and the data have {have}."
