"""Proposes the events of one table: its times, its activities, and their results."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.columns import guess_column
from mining.engines.logs.readers.lifecycle import holds_transitions
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.names import event_name, noun_for, stem_of
from mining.engines.logs.recipes.proposing.profiles import Moment, Profile, mean
from mining.engines.logs.recipes.recipe import EventStep

MAX_KINDS = 8
MAX_CATEGORIES = 60
MAX_ATTRIBUTES = 6
LABEL_OF_CODE = 2.5  # The merit of a name that a look-up table gives a code.
_MOVE = r"(?i)^(?:transfer|admi|disch|verleg|aufnahme|entlass|mutation|entr[eé]e|sortie|traslad|overpl)"


def milestones(table: Profile, moments: Sequence[Moment], *, is_alone: bool) -> list[EventStep]:
    """Return an event for each moment, named after its column. In a sheet of its own, that name is kept."""
    steps: list[EventStep] = []
    for moment in moments:
        if not is_alone:
            name = event_name(moment.column, moment.clock, table.name)
        elif moment.clock and sum(other.column == moment.column for other in moments) == 1:
            name = " ".join(stem_of(moment.clock) or stem_of(moment.column)) or moment.column
        else:
            name = moment.name
        is_taken = any(step.name == name for step in steps)
        steps.append(
            EventStep(name=moment.name if is_taken else name, start=moment.column, start_clock=moment.clock)
        )
    return steps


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
    free = [each for each in free if each is not lifecycle]
    moments = table.moments
    rows_per_case = table.height if cases is None else cases.count() / max(cases.drop_nulls().n_unique(), 1)
    start, end = _start_and_end(moments)
    activity = _activity(free, brought, cases, start, end)
    is_list_of_steps = len(moments) > 2 and (rows_per_case < 2 or not activity)
    if is_list_of_steps or (len(moments) == 2 and not end):
        steps = milestones(table, moments, is_alone=is_alone)
        details: dict[str, Any] = {"attributes": _attributes([*activity, *free, *brought])}
        if not is_list_of_steps and rows_per_case >= 2:
            details = {"activity": tuple(column.name for column in activity)}
        return [step.model_copy(update=details) for step in steps]
    free = [each for each in [*free, *brought] if each not in activity]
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
            each.distinct / len(each.cells) + 0.3 * hints.ACTIVITY(each.name) + 0.1 * each.share(r"\p{Ll}")
        ),
        default=None,
    )


def _start_and_end(moments: Sequence[Moment]) -> tuple[Moment, Moment | None]:
    usual = [each for each in moments if each.filled >= 0.8 * max(other.filled for other in moments)]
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
    labels = {label_of([each for each in brought if _source(each) == _source(column)]) for column in brought}

    def merit(column: Column) -> float:
        name = column.name.rpartition(".")[2] if column in brought else column.name
        score = 3 * column.filled + min(math.log(column.distinct), 4) / 2 + 1.5 * hints.ACTIVITY(name)
        score += LABEL_OF_CODE * (column in labels) + _has_code(column, free)
        score -= (
            2 * (hints.ASIDE(name) or hints.RESULT(name))
            + 2 * column.share("^[0-9]")
            + hints.PERSONAL(name) / 2
        )
        score -= 3 * (column.count > 50 and column.distinct > 0.7 * column.count)  # Free text.
        return score - 2 * (column.distinct > 1 and _is_constant(column, cases))

    if (best := max(named, key=merit, default=None)) and merit(best) > 2.5:
        return [best]
    codes = [each for each in free if each.may_be_key and each.filled > 0.9 and not each.is_unit]
    codes = [
        each
        for each in codes
        if hints.ACTIVITY(each.name) or "code" in each.name.lower() or not each.is_number
    ]
    return [
        each for each in codes if each.distinct <= max(each.count / 2, 3) and not _is_constant(each, cases)
    ][:1]


def _source(column: Column) -> str:
    return column.name.rpartition(".")[0]


def _kind_and_place(named: Sequence[Column], are_consecutive: bool) -> list[Column]:
    for kind in (each for each in named if each.filled > 0.98 and 1 < each.distinct <= MAX_KINDS):
        is_move = kind.share(_MOVE) > 0.4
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
    """Return whether the column hardly varies within cases that have several rows."""
    if cases is None:
        return False
    rows = pl.DataFrame({"case": cases, "value": column.cells}).drop_nulls()
    count = rows["case"].n_unique()
    return rows.height > 2 * count and rows.n_unique() <= 1.02 * count


def _results(free: Sequence[Column], has_activity: bool, has_end: bool) -> tuple[tuple[str, ...], str]:
    """Return the columns with results, and that of their unit."""
    unit = next((each for each in free if each.is_unit), None)
    numbers = [each for each in free if each.is_number and not hints.NOT_RESULT(each.name)]
    numbers = [each for each in numbers if not (each.is_whole_number and each.is_unique and each.count > 20)]
    numbers = [each for each in numbers if "." not in each.name or each.name[-1] == "." or " " in each.name]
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
