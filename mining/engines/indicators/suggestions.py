"""Proposes a log's first indicators from its content, and the period that suits an indicator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mining.engines.criteria.between import UNITS
from mining.engines.criteria.cases import CaseColumns
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.measures import InTime, Meets
from mining.engines.indicators.periods import By, first_days
from mining.engines.indicators.reading import MIN_PERIODS
from mining.engines.logs.activities import hints
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import NO_VALUE
from mining.engines.pathways.timing.milestones import NEVER, FirstTimes
from mining.engines.time_units import DAY, HOUR, MINUTE

MAX_POINTS = 60
MIN_PATIENTS, MIN_EVENTS = 20, 5  # In the median period. Events are the rarer side of a share.
MAX_STEPS_TRIED, MAX_STEPS, MAX_OUTCOMES = 15, 3, 3
NEARLY_ALL = 0.9
RETURN_DAYS = 28
LIMITS = (
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    4 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    7 * DAY,
    14 * DAY,
    28 * DAY,
    90 * DAY,
)


class Suggestion(NamedTuple):
    name: str
    definition: Indicator
    reason: str


def suitable_period(indicator: Indicator, evaluation: Evaluation) -> By:
    """Return the shortest period with enough patients in it, or else the longest that gives a chart."""
    counted = evaluation.is_counted
    days, cases = np.unique(evaluation.day[counted], return_counts=True)
    needed = float(MIN_PATIENTS)
    if indicator.measure.scale == "share" and len(days):
        share = float(evaluation.measured.value[counted].mean())
        needed = max(needed, MIN_EVENTS / (min(share, 1 - share) or 1))
    chosen: By = "day" if len(days) else "month"
    periods: tuple[By, ...] = ("day", "week", "month", "quarter", "year")
    for by in periods:
        sizes = np.bincount(np.unique(first_days(days, by), return_inverse=True)[1], cases)
        if len(sizes) < MIN_PERIODS:
            break
        chosen = by
        if len(sizes) <= MAX_POINTS and np.median(sizes) >= needed:
            break
    return chosen


def is_bad_outcome(indicator: Indicator, settings: ActivitySettings) -> bool:
    """Tell whether it is the share who had a death, intensive care or a return."""
    measure, names = indicator.measure, set()
    if isinstance(measure, InTime):  # Intensive care within a limit is a standard, and not an outcome.
        names = set(measure.then.activities)
    elif isinstance(measure, Meets) and all(it.kind == "event" for it in measure.criteria):
        names = measure.named_activities
    bad = {"death", "return", *["intensive_care"] * isinstance(measure, Meets)}
    return bool(names) and all(_outcome(name, settings) in bad for name in names)


def time_limit(after: Sequence[str], then: Sequence[str], limit: int, **options: str) -> dict[str, Any]:
    """Return the measure of a step within `limit` microseconds, in the largest unit that it fills."""
    unit = next((it for it in ("days", "hours") if limit and not limit % UNITS[it]), "minutes")
    events = {"after": {"activities": after}, "then": {"activities": then}}
    return {"kind": "in_time", **events, "within": limit / UNITS[unit], "unit": unit, **options}


def suggest(cases: CaseColumns, steps: Sequence[str], settings: ActivitySettings) -> list[Suggestion]:
    """Propose early steps in time, the outcomes, and the length of stay. `steps` come commonest first."""
    if not cases.has_times:
        return []
    outcomes = {
        name: kind
        for name in dict.fromkeys([*settings.outcomes, *steps])
        if (kind := _outcome(name, settings))
    }
    ends = list(settings.stay_ends) or [
        it for it in steps if hints.hints(hints.DISCHARGE, it) and not hints.hints(hints.NOT_YET, it)
    ]
    ends = [it for it in ends if it not in outcomes]
    found = _early_steps(cases, [it for it in steps if it not in {*outcomes, *ends}][:MAX_STEPS_TRIED])
    for name, kind in list(outcomes.items())[:MAX_OUTCOMES]:
        if kind == "return" and ends:
            measure = time_limit(ends, [name], RETURN_DAYS * DAY, which="any")
            title = f"{name} within {RETURN_DAYS} days of {ends[0] if len(ends) == 1 else 'leaving'}"
            found.append(_suggestion(title, measure, "Of the patients whose stay has ended.", better="lower"))
        else:
            measure = {"kind": "share", "criteria": [{"kind": "event", "activities": [name]}]}
            found.append(
                _suggestion(
                    f"Patients with {name}", measure, "The share who had this outcome.", better="lower"
                )
            )
    if stay := np.median(cases.stays):
        measure = {"kind": "stay", "unit": "days" if stay >= DAY else "hours"}
        found.append(_suggestion("Length of stay", measure, "The median of each period."))
    return found


def _outcome(name: str, settings: ActivitySettings) -> str:
    if settings.outcomes:
        return settings.outcomes.get(name, "")
    named = {
        "death": hints.is_death(name),
        "intensive_care": hints.is_intensive_care(name),
        "return": hints.hints(hints.RETURN, name),
    }
    return next((kind for kind, is_named in named.items() if is_named), "")


def _early_steps(cases: CaseColumns, names: Sequence[str]) -> list[Suggestion]:
    """Time the early steps that many have, from the last of the opening steps that nearly all have once."""
    firsts = [it for name in names if len((it := FirstTimes.of(cases, name)).cases) >= cases.count / 4]
    firsts.sort(key=lambda it: float(np.median(it.start[it.cases])))
    stay = float(np.median(cases.stays))
    early = [it for it in firsts if np.median(it.start[it.cases]) <= stay / 2]
    anchor = None
    for step in early:
        if _is_routine(cases, step) and np.median(step.start[step.cases]) <= stay / 10:
            anchor = step
    if not anchor:
        return []
    found = []
    # A step that only some patients get is a decision, and so likelier to have a standard.
    for step in sorted(early, key=lambda it: (len(it.cases) >= NEARLY_ALL * cases.count, -len(it.cases))):
        both = (step.start != NEVER) & (anchor.start != NEVER)
        waits = step.start[both] - anchor.finish[both]
        if step is anchor or not len(waits) or (wait := np.median(waits)) <= 0:
            continue
        # A date cannot tell whether a step came within hours.
        in_days = (step.is_date | anchor.is_date)[both].mean() > 0.5
        limits = np.array([it for it in LIMITS if it >= (DAY if in_days else HOUR if stay > DAY else 0)])
        limit = int(limits[np.abs(np.log(limits / wait)).argmin()])
        measure = time_limit([anchor.name], [step.name], limit, early="in_time", never="left_out")
        reason = "Among patients who had both. The limit is only a guess, so adjust it to your standard."
        found.append(_suggestion("", measure, reason))
    return found[:MAX_STEPS]


def _is_routine(cases: CaseColumns, step: FirstTimes) -> bool:
    """Tell whether nearly every patient has the step once, and it is no measurement."""
    if len(step.cases) < NEARLY_ALL * cases.count:
        return False
    events = cases.events([step.name])
    has_results = (events.column("result").codes != NO_VALUE).mean() > 0.5
    return NEARLY_ALL * len(events.case) <= len(step.cases) and not has_results


def _suggestion(name: str, measure: dict[str, Any], reason: str, **others: str) -> Suggestion:
    definition = Indicator.checked({"measure": measure, **others})
    return Suggestion(name or definition.measure.name, definition, reason)
