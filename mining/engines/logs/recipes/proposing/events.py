"""Proposes the events of one table: its times, its activities, and their results."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.columns import guess_column
from mining.engines.logs.readers.lifecycle import holds_transitions
from mining.engines.logs.readers.statuses import is_history
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.names import event_name, heading_name, noun_for, stem_of
from mining.engines.logs.recipes.proposing.profiles import (
    MIN_ROWS_TO_JUDGE,
    Moment,
    Profile,
    is_constant,
    mean,
    whole_rows,
)
from mining.engines.logs.recipes.recipe import EventStep

MAX_KINDS = 8
MAX_CATEGORIES = 60
MAX_ATTRIBUTES = 6
_PLAIN_NUMBER = r"^[0-9.,]+$"
LABEL_OF_CODE = 2.5  # The merit of a name that a look-up table gives a code.


def milestones(table: Profile, moments: Sequence[Moment], *, is_alone: bool) -> list[EventStep]:
    """Return an event for each moment, named after its column.

    A sheet of its own keeps those names, but for "date" and "time" where it has the two in separate columns.
    """
    steps: list[EventStep] = []
    has_clocks = any(moment.clock for moment in moments)
    for moment in moments:
        if not is_alone:
            name = event_name(moment.column, moment.clock, table.name)
        elif moment.clock or (has_clocks and moment.is_date):
            name = heading_name(moment.name if stem_of(moment.name) else moment.column)
        else:
            name = moment.name
        is_taken = any(step.name == name for step in steps)
        steps.append(
            EventStep(name=moment.name if is_taken else name, start=moment.column, start_clock=moment.clock)
        )
    return steps


def is_the_activity(
    status: str, table: Profile, cases: pl.Series, taken: Collection[str], brought: Sequence[Column]
) -> bool:
    """Return whether each case passes through the statuses, and nothing else names its events."""
    if not (status and table.moments and is_history(table.columns[status].cells, cases)):
        return False
    steps = events_of(table, cases, {*taken, status}, brought, is_alone=True)
    return len(steps) == 1 and not steps[0].activity


def events_of(
    table: Profile,
    cases: pl.Series | None,
    taken: Collection[str],
    brought: Sequence[Column],
    *,
    is_alone: bool,
) -> list[EventStep]:
    """Return the events of a table with any number of rows a case. `brought` are columns of its look-ups."""
    times = {name for moment in table.all_moments for name in (moment.column, moment.clock)}
    free = [each for each in table.columns.values() if each.name not in {*taken, *times} and not each.is_time]
    lifecycle = next((each for each in free if each.is_words and holds_transitions(each.cells)), None)
    free = [
        each for each in free if not (each is lifecycle or each.is_free_text or _names_patients(each, cases))
    ]
    moments = table.moments
    rows_per_case = table.height if cases is None else cases.count() / max(cases.drop_nulls().n_unique(), 1)
    start, end = _start_and_end(moments)
    activity = _activity(free, brought, cases, start, end)
    is_list_of_steps = len(moments) > 2 and (rows_per_case < 2 or not activity)
    if is_list_of_steps or (len(moments) == 2 and not end and start is moments[0]):
        steps = milestones(table, moments, is_alone=is_alone)
        details: dict[str, Any] = {"attributes": _attributes([*activity, *free, *brought])}
        if not is_list_of_steps and rows_per_case >= 2:
            details = {"activity": tuple(column.name for column in activity)}
        return [step.model_copy(update=details) for step in steps]
    # A number in a look-up table, such as a price, is the same for every row and so no result.
    free += [each for each in brought if not each.is_number or hints.RANGE(each.name)]
    free = [each for each in free if each not in activity]
    results, unit = _results(free, bool(activity), has_end=end is not None)
    resource = guess_column([each.name for each in free], synonyms.RESOURCE) or next(
        (each.name for each in free if each.names_people and each.is_words), ""
    )
    used = {*results, unit, resource}
    name = "" if is_alone or len(activity) > 1 else noun_for(table.name)
    step = EventStep(
        name=name if name or activity else event_name(start.column, start.clock, table.name),
        activity=tuple(column.name for column in activity),
        start=start.column,
        start_clock=start.clock,
        end=end.column if end and end.column != start.column else "",
        end_clock=end.clock if end else "",
        result=results,
        unit=unit,
        resource=resource,
        lifecycle=lifecycle.name if lifecycle and not end else "",
        attributes=_attributes([each for each in free if each.name not in used]),
    )
    return [step]


def label_of(columns: Sequence[Column]) -> Column | None:
    """Return the column of a look-up table that names its rows."""
    named = [each for each in columns if each.is_words and each.filled > 0.5]
    return max(
        named,
        key=lambda each: (
            each.distinct / len(each.cells) + 0.3 * hints.ACTIVITY(each.name) + 0.1 * each.share(r"[a-z]")
        ),
        default=None,
    )


def _start_and_end(moments: Sequence[Moment]) -> tuple[Moment, Moment | None]:
    usual = [each for each in moments if each.filled >= 0.8 * max(other.filled for other in moments)]
    usual = [each for each in usual if not hints.REQUEST(each.name)] or usual  # It was done later.
    start = next((each for each in usual if hints.START(each.name)), usual[0])
    later = [each for each in moments[moments.index(start) + 1 :] if not hints.DEATH(each.name)]
    ends = [each for each in later if each.column == start.column or _follows(start, each)]
    return start, next((each for each in ends if hints.END(each.name)), ends[-1] if ends else None)


def _follows(start: Moment, end: Moment) -> bool:
    lengths = end.times - start.times
    return not lengths.count() or hints.END(end.name) or mean(lengths >= 0) >= 0.9 or end.is_date


def _activity(
    free: Sequence[Column],
    brought: Sequence[Column],
    cases: pl.Series | None,
    start: Moment,
    end: Moment | None,
) -> list[Column]:
    """Return the column that says what was done. For moves between wards, it is their kind and the ward."""
    named = [
        each for each in [*free, *brought] if each.is_words and each.filled >= 0.5 and not each.names_people
    ]
    if move := _kind_and_place(named, _are_consecutive(cases, start, end)):
        return move
    numbers = [each for each in free if _is_measured(each)]
    if len(numbers) > 2 and not any(each.is_unit or hints.RESULT(each.name) for each in free):
        # Each column is a measurement of its own.
        named = [each for each in named if each.filled > 0.98 and each.share(_PLAIN_NUMBER) < 0.1]
    value = max(numbers, key=lambda each: (hints.RESULT(each.name), not each.is_whole_number), default=None)
    labels = {label_of([each for each in brought if _source(each) == _source(column)]) for column in brought}

    def merit(column: Column) -> float:
        name = column.name.rpartition(".")[2] if column in brought else column.name
        score = 3 * column.filled + min(math.log(column.distinct), 4) / 2 + 1.5 * hints.ACTIVITY(name)
        score += LABEL_OF_CODE * (column in labels) + _has_code(column, free)
        score -= (
            2 * (hints.ASIDE(name) or hints.RESULT(name)) + 2 * column.share("^[0-9]") + hints.NAME(name) / 2
        )
        if value:  # A test's name stands before its value, and tells roughly what that is.
            score += 2 * _explained(value, column) + 0.5 * (column in free[: free.index(value)][-1:])
        score -= 3 * (column.count > 50 and column.distinct > 0.7 * column.count)  # Free text.
        return score - 2 * (column.distinct > 1 and _is_constant(column, cases))

    best = max(named, key=merit, default=None)
    best = best if best and merit(best) > 2.5 else None
    if not best or best.distinct == 1:
        best = _activity_code(free, cases) or best
    return [best] if best else []


def _activity_code(free: Sequence[Column], cases: pl.Series | None) -> Column | None:
    """Return the codes that stand in for names, in a table that has none."""

    def is_named(column: Column) -> bool:
        return hints.ACTIVITY(column.name) or hints.CODE(column.name)

    codes = [
        each
        for each in free
        if each.may_be_key
        and each.filled > 0.9
        and (is_named(each) or each.share(_PLAIN_NUMBER) < 0.3)
        and not (each.is_unit or each.names_people or _is_constant(each, cases))
        and 1 < each.distinct <= max(each.count / 2, 3)
    ]
    return max(codes, key=is_named, default=None)


def _is_measured(column: Column) -> bool:
    is_key = column.is_whole_number and column.is_unique and column.count > MIN_ROWS_TO_JUDGE
    return column.is_number and not (is_key or hints.NOT_RESULT(column.name))


def _explained(value: Column, groups: Column) -> float:
    """Return the share of the variance in the values' ranks that the groups explain, beyond chance."""
    rows = whole_rows(rank=value.ranks, group=groups.cells)
    spare = rows.height - rows["group"].n_unique()
    if spare < MIN_ROWS_TO_JUDGE or rows["rank"].n_unique() < 2:
        return 0
    rank = pl.col("rank")
    return max(
        rows.select(1 - (rank - rank.mean().over("group")).pow(2).sum() / spare / rank.var()).item(), 0
    )


def _names_patients(column: Column, cases: pl.Series | None) -> bool:
    """Return whether it is headed as a name or an address, or most cases have a text of their own in it."""
    if column.names_patients or cases is None or not column.is_words:
        return column.names_patients
    return column.distinct > max(cases.n_unique() / 2, MAX_KINDS) and is_constant(column.cells, cases)


def _source(column: Column) -> str:
    return column.name.rpartition(".")[0]


def _kind_and_place(named: Sequence[Column], are_consecutive: bool) -> list[Column]:
    for kind in (each for each in named if each.filled > 0.98 and 1 < each.distinct <= MAX_KINDS):
        is_move = kind.is_move
        places = [each for each in named if each is not kind]
        place = max(places, key=lambda each: (hints.PLACE(each.name), each.distinct), default=None)
        is_named = hints.KIND(kind.name) and not hints.PLACE(kind.name)
        if place and (is_move or is_named if are_consecutive else is_move and hints.PLACE(place.name)):
            return [kind, place]
    return []


def _are_consecutive(cases: pl.Series | None, start: Moment, end: Moment | None) -> bool:
    """Return whether a case's rows follow on from each other, as its time in one ward and the next does."""
    if cases is None or end is None:
        return False
    rows = pl.DataFrame({"case": cases, "start": start.times, "end": end.times}).sort("start")
    return mean(rows.select((pl.col("start") == pl.col("end").shift()).over("case")).to_series()) > 0.7


def _has_code(column: Column, others: Sequence[Column]) -> bool:
    """Return whether a code stands beside the column, one for each of its names."""
    most = 1.3 * column.distinct
    codes = (each for each in others if each.may_be_key and not each.is_words)
    return any(
        pl.DataFrame([code.cells, column.cells]).drop_nulls().n_unique() <= most
        for code in codes
        if 3 <= code.distinct <= most <= 1.7 * code.distinct
    )


def _is_constant(column: Column, cases: pl.Series | None) -> bool:
    return cases is not None and is_constant(column.cells, cases)


def _results(free: Sequence[Column], has_activity: bool, has_end: bool) -> tuple[tuple[str, ...], str]:
    """Return the columns with results, and that of their unit."""
    unit = next((each for each in free if each.is_unit), None)
    numbers = [each for each in free if _is_measured(each)]
    named = [
        each
        for each in free
        if hints.RESULT(each.name) and not each.is_unit and not hints.NOT_RESULT(each.name)
    ]
    if not has_activity and len(numbers) > 1 and not named:  # A column for each vital sign.
        return tuple(each.name for each in numbers), ""
    found = max(named, key=lambda each: each.filled + each.is_number / 10, default=None)
    if not found and unit and numbers:
        place = free.index(unit)
        found = min(numbers, key=lambda each: abs(place - free.index(each) - 0.6))
    if not found and not has_end:
        found = next((each for each in numbers if not each.is_whole_number or not has_activity), None)
    return ((found.name,), unit.name if unit else "") if found else ((), "")


def _attributes(columns: Sequence[Column]) -> tuple[str, ...]:
    """Return the categories and reference ranges, which are worth keeping with each event."""
    kept = [
        each.name
        for each in columns
        if (each.is_words and each.distinct <= MAX_CATEGORIES) or hints.RANGE(each.name)
    ]
    return tuple(dict.fromkeys(kept))[:MAX_ATTRIBUTES]
