"""Adds a later file's events to a log, without doubling those that both hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.attribute_matching import match_attributes
from mining.engines.logs.calendar_days import are_dates, midnights, nearest_days, wall_times
from mining.engines.logs.date_only import with_dates_at_midnight
from mining.engines.logs.editing import event_codes, rearranged
from mining.engines.logs.event_log import NO_END, NO_VALUE, STILL_OPEN, EventLog, Precision, TextColumn
from mining.engines.time_units import DAY
from mining.engines.words import counted, listed

_KEY = ["case", "activity", "start"]
_BLANKS = {"end": NO_END, "result": NO_VALUE, "resource": NO_VALUE}


@dataclass(frozen=True)
class AppendSummary:
    """What an appended file brought to a log."""

    new_cases: int
    continued_cases: int
    # Each event of the file is one of these four.
    added: int
    known: int
    completed: int  # It brought an end, result or resource that the log lacked.
    corrected: int
    changing: Sequence[str] = ()  # Case attributes that have several values in a case of the file.

    def in_words(self) -> list[str]:
        cases = f"{counted(self.new_cases, 'new case')}, {self.continued_cases:,} continued"
        lines = {
            f"New to the log: {counted(self.added, 'event')} ({cases}).": True,
            f"Already in the log, and not doubled: {counted(self.known, 'event')}.": self.known,
            f"Given a missing end, result or resource: {counted(self.completed, 'event')}.": self.completed,
            f"Corrected in end, result or resource: {counted(self.corrected, 'event')}.": self.corrected,
            f"Not the same throughout each case: {listed(self.changing)}. A case keeps its first value, "
            "and each event its own.": self.changing,
        }
        return [line for line, applies in lines.items() if applies]


def append(old: EventLog, new: EventLog, *, stepwise: bool = False) -> tuple[EventLog, AppendSummary]:
    """Add the events of `new` to `old`, and say what changed.

    Repeats at one instant are matched one to one, so the file with more of them decides their number.

    `stepwise` says that the files have start and complete rows, which may lie in different files.
    """
    if old.has_times != new.has_times:
        lacking, having = ("file", "log") if old.has_times else ("log", "file")
        raise Refusal(f"The {having} has times and the {lacking} has none. Start a new log with this file.")
    marked, named = _with_dates_marked(old, new), set(new.case_ids)
    places = [place for place, name in enumerate(old.case_ids) if name in named]
    if marked is old and old.timezone == new.timezone and 2 * len(places) < old.case_count:
        part, changes = _merged(old.take(places), new, stepwise)  # The other cases stay as they are.
        log = _with_cases_replaced(old, places, part)
    else:
        log, changes = _merged(marked, new, stepwise)
    fix = "Start a new log with this file."
    limits.check(log.event_count, limits.ROWS, "events, with those already in the log", fix)
    limits.check(int(log.lengths.max()), limits.EVENTS_PER_CASE, "events a case", fix)
    limits.check(len(log.activity.names), limits.ACTIVITIES, "activities, with those already in the log", fix)
    return replace(log, event_attributes=_in_use(log.event_attributes)), changes


def _merged(old: EventLog, new: EventLog, stepwise: bool) -> tuple[EventLog, AppendSummary]:
    new, changing = match_attributes(old, new)
    # At midnight, a date has the same time in each log.
    both, cases = _concatenate(*(with_dates_at_midnight(log, new.timezone) for log in (old, new)))
    is_new = np.arange(both.event_count) >= old.event_count
    is_shared = np.isin(np.arange(both.case_count), cases[is_new], kind="table")
    is_shared[old.case_count :] = False
    marks = both.event_attributes.get(STILL_OPEN, _empty_column(both.event_count))
    events = event_codes(both).with_columns(case=cases, is_open=marks.codes != NO_VALUE)
    sides = (events.filter(is_shared[cases] & side) for side in (~is_new, is_new))
    matching = _Matching(*sides)
    matching.match_starts(events.filter(is_new))
    earlier, later = matching.pairs()
    kept = np.ones(both.event_count, bool)
    kept[later] = False
    gained, changed = _update(both, earlier, later)
    completed, corrected = int((gained & ~changed).sum()), int(changed.sum())
    if stepwise:
        completed += _join_lifecycle_rows(both, events, matching, kept)
    marks.codes[both.end != NO_END] = NO_VALUE
    added = int(kept.sum()) - old.event_count
    changes = AppendSummary(
        new_cases=new.case_count - int(is_shared.sum()),
        continued_cases=len(np.unique(cases[kept & is_new & is_shared[cases]])),
        added=added,
        known=new.event_count - added - completed - corrected,
        completed=completed,
        corrected=corrected,
        changing=changing,
    )
    return rearranged(both, cases, kept), changes


def _with_dates_marked(old: EventLog, new: EventLog) -> EventLog:
    """Return the log with its dates known as such. Release 0.1.0 stored a column of dates as times."""
    if (
        old.precision is None
        and new.date_starts.all()
        and are_dates(wall := wall_times(old.start, old.timezone))
    ):
        dates = np.full(old.event_count, Precision.DATE_START, np.uint8)
        return replace(old, start=midnights(nearest_days(wall), old.timezone), precision=dates)
    return old


def _with_cases_replaced(log: EventLog, places: Sequence[int], part: EventLog) -> EventLog:
    """Put the first cases of `part` at these places of the log, and its others at the end."""
    order = np.arange(log.case_count + part.case_count - len(places))
    order[[*places, *range(log.case_count, len(order))]] = log.case_count + np.arange(part.case_count)
    return _in_turn(log, part).take(order).compact()


class _Matching:
    """A one-to-one matching of the log's events and the file's. `old` and `new` are still unpaired."""

    def __init__(self, old: pl.DataFrame, new: pl.DataFrame) -> None:
        self.old, self.new = old, new
        self._found: list[pl.DataFrame] = []

    def match_starts(self, file: pl.DataFrame) -> None:
        """Pair equal events, then those of which one file knows more, then those that disagree."""
        logged = self.old
        self._take(_one_to_one(self.old, self.new, [*_KEY, *_BLANKS]))
        for lacking in _subsets(list(_BLANKS)):
            if self.old.join(self.new, on=_KEY, how="semi").is_empty():
                return
            equal = [*_KEY, *(name for name in _BLANKS if name not in lacking)]
            lacks = [pl.col(name) == _BLANKS[name] for name in lacking]
            self._take(_one_to_one(self.old.filter(lacks), self.new, equal))
            self._take(_one_to_one(self.old, self.new.filter(lacks), equal))
        agrees = pl.all_horizontal(
            (pl.col(name) == blank)
            | (pl.col(f"{name}_new") == blank)
            | (pl.col(name) == pl.col(f"{name}_new"))
            for name, blank in _BLANKS.items()
        )
        pairs = _one_to_one(self.old, self.new, _KEY)
        # A file that repeats the log would also hold the log's event, if that were a different one. Any other
        # may be the rest of an export, cut between two events of an activity that comes several at a time.
        if pl.concat(self._found).is_empty():
            several = pl.concat(
                side.filter(pl.struct(_KEY).is_duplicated())["activity"] for side in (logged, file)
            )
            pairs = pairs.filter(agrees | ~pl.col("activity").is_in(several.implode()))
        self._take(pairs)

    def pairs(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        found = pl.concat(self._found)
        return found["index"].to_numpy(), found["index_new"].to_numpy()

    def _take(self, pairs: pl.DataFrame) -> None:
        self._found.append(pairs.select("index", "index_new"))
        self.old = self.old.join(pairs, on="index", how="anti", maintain_order="left")
        self.new = self.new.join(
            pairs, left_on="index", right_on="index_new", how="anti", maintain_order="left"
        )


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for size in range(1, len(names) + 1):
        yield from combinations(names, size)


def _one_to_one(old: pl.DataFrame, new: pl.DataFrame, equal: list[str]) -> pl.DataFrame:
    def numbered(events: pl.DataFrame) -> pl.DataFrame:
        ordered = events.sort(*equal, "index")
        place = pl.int_range(pl.len())
        differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in equal)
        return ordered.with_columns(repeat=place - (place * differs).cum_max())

    return numbered(old).join(numbered(new), on=[*equal, "repeat"], suffix="_new")


def _update(
    log: EventLog, targets: NDArray[np.integer], sources: NDArray[np.integer]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Copy what the sources know. Return which targets gained a value, and which had one changed."""
    gained, changed = np.zeros((2, len(targets)), bool)
    if log.precision is not None:  # A midnight that either file knows to be a date is one.
        ends_anew = (log.end[sources] != NO_END) & (log.end[sources] != log.end[targets])
        log.precision[targets[ends_anew]] &= ~np.uint8(Precision.DATE_END)
        log.precision[targets] |= log.precision[sources]
    for values, blank in ((log.end, NO_END), (log.result.codes, NO_VALUE), (log.resource.codes, NO_VALUE)):
        before, after = values[targets], values[sources]
        differs = (after != blank) & (after != before)
        gained |= differs & (before == blank)
        changed |= differs & (before != blank)
        values[targets[differs]] = after[differs]
    for column in log.event_attributes.values():
        given = column.codes[sources] != NO_VALUE
        column.codes[targets[given]] = column.codes[sources[given]]
    return gained, changed


def _join_lifecycle_rows(
    log: EventLog, events: pl.DataFrame, matching: _Matching, kept: NDArray[np.bool_]
) -> int:
    """End open events with the other file's lone complete rows, and return how many were ended."""
    events = (
        events.with_columns(end=log.end)
        .filter(kept)
        .join(matching.old.vstack(matching.new), on="case", how="semi")
    )
    is_lone = (pl.col("end") == NO_END) & ~pl.col("is_open")
    ended = events.filter(pl.col("end") != NO_END).with_columns(start="end")
    closed = 0
    for own in (matching.new, matching.old):
        others_ended = ended.join(own, on="index", how="anti")
        repeated = _one_to_one(others_ended, own.filter(is_lone), _KEY)
        kept[repeated["index_new"].to_numpy()] = False
        lone = own.filter(is_lone, kept[own["index"].to_numpy()])
        starts = events.filter("is_open", pl.col("end") == NO_END).join(own, on="index", how="anti")
        waiting: dict[tuple[int, int], list[int]] = {}
        for case, activity, index in (
            starts.sort("start", descending=True).select("case", "activity", "index").iter_rows()
        ):
            waiting.setdefault((case, activity), []).append(index)
        pairs = [
            (queue.pop(), index)
            for case, activity, time, index in lone.select(*_KEY, "index").iter_rows()
            if (queue := waiting.get((case, activity)))
            and log.start[queue[-1]] <= time + (DAY - 1) * log.date_starts[index]
        ]
        opened, closing = np.array(pairs, np.int64).reshape(-1, 2).T
        resources, bits = log.resource.codes[opened], log.precision_bits[opened]
        _update(log, opened, closing)
        if log.precision is not None:
            log.precision[opened] = bits | log.date_starts[closing] * np.uint8(Precision.DATE_END)
        # As within one file, the start names the resource.
        log.resource.codes[opened] = np.where(resources == NO_VALUE, log.resource.codes[opened], resources)
        log.end[opened], kept[closing] = log.start[closing], False
        closed += len(pairs)
    return closed


def _concatenate(old: EventLog, new: EventLog) -> tuple[EventLog, NDArray[np.int64]]:
    """Return both logs' events under common codes, and each event's case. The offsets do not hold yet."""
    place_of = {name: place for place, name in enumerate(dict.fromkeys([*old.case_ids, *new.case_ids]))}
    places = np.array([place_of[name] for name in new.case_ids], np.int64)
    both, of_cases = _in_turn(old, new), {}
    for name, column in both.case_attributes.items():
        codes, later = _empty_column(len(place_of)).codes, column.codes[old.case_count :]
        codes[: old.case_count] = column.codes[: old.case_count]
        codes[places[later != NO_VALUE]] = later[later != NO_VALUE]
        of_cases[name] = TextColumn(codes, column.names)
    offsets = np.append(np.zeros(len(place_of), np.int64), both.event_count)
    both = replace(both, case_ids=list(place_of), offsets=offsets, case_attributes=of_cases)
    return both, np.concatenate([old.case_of_event, places[new.case_of_event]])


def _in_turn(old: EventLog, new: EventLog) -> EventLog:
    """Return the cases of one log and then those of the other, even if some are in both."""
    precision = np.concatenate([old.precision_bits, new.precision_bits])
    return EventLog(
        case_ids=[*old.case_ids, *new.case_ids],
        offsets=np.append(old.offsets, old.event_count + new.offsets[1:]),
        activity=_joined(old.activity, new.activity),
        start=np.concatenate([old.start, new.start]),
        end=np.concatenate([old.end, new.end]),
        result=_joined(old.result, new.result),
        resource=_joined(old.resource, new.resource),
        case_attributes=_stacked(old.case_attributes, old.case_count, new.case_attributes, new.case_count),
        timezone=new.timezone,
        event_attributes=_stacked(
            old.event_attributes, old.event_count, new.event_attributes, new.event_count
        ),
        precision=precision if precision.any() else None,
    )


def _stacked(
    old: Mapping[str, TextColumn], old_size: int, new: Mapping[str, TextColumn], new_size: int
) -> dict[str, TextColumn]:
    return {
        name: _joined(old.get(name) or _empty_column(old_size), new.get(name) or _empty_column(new_size))
        for name in {**old, **new}
    }


def _joined(first: TextColumn, second: TextColumn) -> TextColumn:
    names = sorted({*first.names, *second.names})
    return TextColumn(np.concatenate([first.recoded(names).codes, second.recoded(names).codes]), names)


def _empty_column(size: int) -> TextColumn:
    return TextColumn(np.full(size, NO_VALUE, np.int32), [])


def _in_use(columns: Mapping[str, TextColumn]) -> dict[str, TextColumn]:
    return {name: column for name, column in columns.items() if column.names}
