"""Runs the steps that make events of a table's rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mining.engines.logs import limits
from mining.engines.logs.event_log import STILL_OPEN, Precision
from mining.engines.logs.readers.event_times import EventTimes, in_file_order
from mining.engines.logs.readers.lifecycle import pair_rows, read_transitions
from mining.engines.logs.readers.log_builder import (
    ATTRIBUTE,
    TEXTS,
    WRONG_COLUMN,
    Coded,
    Events,
    coded,
    no_texts,
)
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.times import without_blanks
from mining.engines.logs.recipes.cases import as_numbers
from mining.engines.logs.recipes.cells import CellReader, activities_of, named
from mining.engines.logs.recipes.linked_table import LinkedTable
from mining.engines.logs.recipes.recipe import EventStep
from mining.engines.logs.recipes.row_counts import UNREADABLE
from mining.engines.logs.recipes.stays import NEVER
from mining.engines.time_units import DAY, HOUR
from mining.engines.words import counted, quoted

END_MARGIN = 12 * HOUR


class StepRun:
    """One step's run over a table. `rows` are those that it could read, and `frame` the events they make."""

    def __init__(self, linked: LinkedTable, step: EventStep, reader: CellReader, earlier: pl.Series | None):
        """`earlier` is each row's latest time in the steps before this one that have the same date column."""
        self._linked, self._step, self._reader = linked, step, reader
        self.counts = linked.counts.copy()
        self.notes: list[str] = []
        activities = self._choose_rows()
        self._errors = RowErrors(self._table, keeps_reversed=step.drop_stray_ends)
        self.rows = self.frame = pl.DataFrame()
        if len(self._positions):
            self._read(activities, earlier)

    def events(self, attributes: Sequence[str], keeps_open: bool) -> Events:
        """Return the events with some columns as attributes. Of two rows, the complete row's values count."""
        frame, columns = self.frame, {}
        for name in attributes:
            cells = self._table.frame[name]
            values = cells.gather(frame["index"])
            if "end_index" in frame:
                values = cells.gather(frame["end_index"]).fill_null(values)
            columns[ATTRIBUTE + name] = coded(values)
        if keeps_open and "is_open" in frame and frame["is_open"].any():
            columns[ATTRIBUTE + STILL_OPEN] = coded(
                frame["is_open"].replace_strict({True: "yes"}, default=None)
            )
        frame = frame.select("case", "start", "end", "precision", *TEXTS)
        return Events(
            frame.with_columns(column.codes.alias(name) for name, column in columns.items()),
            self._names | {name: column.names for name, column in columns.items()},
        )

    def table_rows(self) -> pl.DataFrame:
        """Return the `index` in the whole table, `case` and `start` of each row that could be read."""
        return self.rows.select("case", "start", index=pl.Series(self._positions).gather(self.rows["index"]))

    def _choose_rows(self) -> pl.Series:
        """Leave out the rows that have nothing for this step, and return the activities of the others."""
        linked, step, counts = self._linked, self._step, self.counts
        if step.optional:
            self._leave_out_untimed()
            counts.unlink(linked.case.is_null() & ~linked.by_patient)
        used = counts.used
        is_whole = used.all()
        self._positions = np.flatnonzero(used)
        self._table = linked.table if is_whole else linked.table.filter(pl.Series(used))
        return activities_of(self._table, linked.wanted, step, self.notes)

    def _leave_out_untimed(self) -> None:
        step, frame = self._step, self._linked.table.frame
        # A date that serves several times of day does not show that each of them happened.
        is_shared = sum(other.start == step.start for other in self._linked.wanted.events) > 1
        first = without_blanks(frame[step.start_clock if step.start_clock and is_shared else step.start])
        is_empty = first.is_null() | without_blanks(frame[step.start]).is_null()
        is_empty = is_empty & without_blanks(frame[step.end]).is_null() if step.end else is_empty
        self.counts.leave_out(is_empty, "with no time")
        if not step.activity and first.dtype == pl.String:
            # People write "not done" in a step's own column.
            self.counts.leave_out(~first.str.contains("[0-9]"), "with words in place of a time")

    def _read(self, activities: pl.Series, earlier: pl.Series | None) -> None:
        step, table, errors = self._step, self._table, self._errors
        case, by_patient = self._own(self._linked.case), self._own(self._linked.by_patient)
        self._check_names(activities, by_patient)
        roles = {"case": self._linked.wanted.case, "activity": next(reversed(step.activity), None)}
        times = self._reader.times(table, step, errors, self.notes, **roles)
        if earlier is not None and step.start_clock:
            times = self._reader.after(self._own(earlier), times, self.notes)
        texts = {
            "activity": named(coded(activities), step.name),
            "result": self._reader.results(table, step, activities),
            "resource": coded(table.frame[step.resource]) if step.resource else no_texts(len(case)),
        }
        limits.check(len(texts["activity"].names), limits.ACTIVITIES, "activities", WRONG_COLUMN)
        self._names = {field: column.names for field, column in texts.items()}
        rows = self._frame(case, times, texts)
        self._leave_out(~errors.good, UNREADABLE)
        self._leave_out(rows["activity"].is_null(), "with no activity")
        rows = self._within_stays(rows, by_patient)
        if self._linked.lists_cases and not step.activity:
            self._leave_out_repeats(rows)
        used = self.counts.used[self._positions]
        self.rows = in_file_order(rows if used.all() else rows.filter(used), self._reader.options.file_order)
        self.frame = self._paired() if step.lifecycle else self.rows
        self._linked.errors.take_over(errors, self._positions)

    def _check_names(self, activities: pl.Series, by_patient: pl.Series) -> None:
        wanted, frame = self._linked.wanted, self._table.frame
        names = {"case": frame[wanted.case]} if wanted.case else {}
        for field, column in (names | {"activity": activities}).items():
            if column.has_nulls() and not self._step.optional:
                has_other = by_patient if field == "case" else bool(self._step.name)
                self._errors.add(
                    (column.is_null() | has_other) != has_other, f"it has no {field} in {quoted(column.name)}"
                )
            if (column.str.len_bytes() > limits.NAME_LENGTH).any():
                too_long = column.str.len_chars() > limits.NAME_LENGTH
                self._errors.add(
                    too_long, f"its {field} is past the limit of {limits.NAME_LENGTH} characters"
                )

    def _frame(self, case: pl.Series, times: EventTimes, texts: dict[str, Coded]) -> pl.DataFrame:
        step, frame = self._step, self._table.frame
        columns = {"case": case, "start": times.start, "end": times.end, "precision": times.precision}
        columns |= {field: column.codes for field, column in texts.items()}
        if step.lifecycle:
            columns["kind"] = read_transitions(frame[step.lifecycle], self._errors, self.notes)
            columns["latest"] = times.latest
            columns["instance"] = frame[step.instance] if step.instance else case.clear(len(case))
        return pl.DataFrame(columns).with_row_index()

    def _within_stays(self, rows: pl.DataFrame, by_patient: pl.Series) -> pl.DataFrame:
        """Link by time the rows that have only a patient, and hold the events to their stays if asked."""
        step, cases, start = self._step, self._linked.cases, rows["start"]
        latest = self._reader.last_instants(start, rows["precision"], Precision.DATE_START)
        if by_patient.any():
            asked = self._table.frame[self._linked.wanted.patient], start, latest
            found = cases.by_time(*(column.filter(by_patient) for column in asked))
            rows = rows.with_columns(rows["case"].clone().scatter(by_patient.arg_true(), found))
        if rows["case"].has_nulls():
            self.counts.unlink(self._positions[rows["case"].is_null().to_numpy()])
        is_stray = rows["end"] < start
        checks_ends = step.drop_stray_ends and rows["end"].count() > 0
        if cases.stays and len(cases) and (step.within_days is not None or checks_ends):
            case = as_numbers(rows["case"])
            opens, closes = pl.Series(cases.stays.start[case]), pl.Series(cases.stays.end[case])
            if checks_ends:
                # An operation may end a little after its visit. A date would add a whole day to the stay.
                is_timed = rows["precision"] & Precision.DATE_END.value == 0
                is_stray |= rows["end"] > closes + is_timed.cast(pl.Int64) * END_MARGIN
            if step.within_days is not None:
                margin = round(min(step.within_days * DAY, NEVER))
                is_outside = (start > closes + margin) | ((latest < opens - margin) & (opens != NEVER))
                self._leave_out(is_outside, _outside(step.within_days))
        return self._without_ends(rows, is_stray) if checks_ends else rows

    def _leave_out_repeats(self, rows: pl.DataFrame) -> None:
        """Take once what the table of cases says on each of a case's rows, such as its admission."""
        is_used = pl.Series(self.counts.used[self._positions])
        events = rows.select("case", "start", "end", *TEXTS, is_used=is_used).to_struct()
        self._leave_out(~events.is_first_distinct(), "that repeat their case’s event")

    def _without_ends(self, rows: pl.DataFrame, is_stray: pl.Series) -> pl.DataFrame:
        is_stray = is_stray.fill_null(False) & pl.Series(self.counts.used[self._positions])
        if not is_stray.any():
            return rows
        self.notes.append(
            f"Dropped the end of {counted(int(is_stray.sum()), 'event')}, as it is before the start or well "
            "after the stay."
        )
        precision = (rows["precision"] & Precision.DATE_START.value).zip_with(is_stray, rows["precision"])
        return rows.with_columns(end=rows["end"].set(is_stray, None), precision=precision)

    def _paired(self) -> pl.DataFrame:
        events = pair_rows(self.rows, self._errors, self.notes)
        self._leave_out(~self._errors.good, UNREADABLE)
        is_spare = np.ones(len(self._positions), bool)
        for name in {"index", "end_index"}.intersection(events.columns):
            is_spare[events[name].drop_nulls().to_numpy()] = False
        self._leave_out(is_spare, "that neither start nor complete an activity")
        return events

    def _own(self, column: pl.Series) -> pl.Series:
        """Return the part of a column of the whole table that belongs to this step's rows."""
        return column if len(column) == len(self._positions) else column.gather(self._positions)

    def _leave_out(self, rows: pl.Series | np.ndarray, reason: str) -> None:
        if rows.any():
            mask = rows.fill_null(False).to_numpy() if isinstance(rows, pl.Series) else rows
            self.counts.leave_out(self._positions[mask], reason)


def _outside(days: float) -> str:
    if not days:
        return "outside the stay"
    return f"more than {days:g} day{'s' * (days != 1)} outside the stay"
