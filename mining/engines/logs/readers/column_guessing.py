"""Guesses which column of a table holds which part of an event."""

import re
from collections.abc import Sequence

import polars as pl

from mining.engines.logs import limits
from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.columns import guess_column, key_of, named_column, no_column, words_of
from mining.engines.logs.readers.lifecycle import holds_transitions
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.readers.refusals import ColumnNeeded
from mining.engines.logs.readers.results import columns_named_as_activities
from mining.engines.logs.readers.statuses import status_column
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.time_of_day import CLOCK, without_midnight
from mining.engines.logs.readers.times import only_date, share_of_dates, without_blanks
from mining.engines.logs.readers.typed_times import as_text
from mining.engines.words import quoted

REQUIRED = ("case", "activity", "start")
_LEFT_OPEN = (*REQUIRED, "status")  # A status may show itself only in a later file.
_SAMPLE = 200
_TIME_KEYS = {key_of(name) for name in (*synonyms.START, *synonyms.END, *synonyms.TIME)}
_BARE_CLOCK = r"^(?:[0-9]{1,2}\.?)?[0-5]?[0-9](?:\.?[0-5][0-9])?$"  # 930, 0930, 9.30
_DAY_FRACTION = r"^0[.,][0-9]{3,}$"  # A spreadsheet's time of day, without its format.
_DUMMY_DATE = re.compile(
    r"0001|1753|1899|190[014]|19[67]0|^2000\W01\W01$|^0?1\W0?1\W2000$|^(12\W30|30\W12)\W99$|^01\W\w+\W70$"
)
_CLOCK_WORDS = ("time", "heure", "uhrzeit", "zeit", "hora", "ora", "tijd")
_DATE_WORDS = ("date", "datum", "fecha", "day")
_START_WORDS = {"start", "started", "begin", "debut"}
_END_WORDS = {"end", "ended", "complete", "completed", "stop", "finish", "fin"}
_NOT_EVENT_WORDS = {"birth", "dob", "birthdate", "born", "death", "dod", "naissance", "geburtsdatum", "case"}


def guess_columns(table: Table, options: ReadOptions) -> ReadOptions:
    """Fill in every column option as the file spells it, or empty. Some stay None if they are missing."""
    guess = _ColumnGuesser(table, options)
    for field, column in table.roles.items():
        if not column or column in guess.free:
            guess.chosen.setdefault(field, column)
    guess.by_name("case", synonyms.CASE)
    guess.by_name("lifecycle", synonyms.LIFECYCLE)
    guess.by_name("activity", synonyms.ACTIVITY)
    guess.times()
    guess.lifecycle()
    guess.by_name("resource", synonyms.RESOURCE)
    results = guess.results()
    guess.status(results)
    found = {field: guess.chosen.get(field, None if field in _LEFT_OPEN else "") for field in COLUMN_FIELDS}
    return options.model_copy(update=found | {"result": results, "sheet": table.sheet})


def with_earlier_roles(
    table: Table, given: ReadOptions, before: ReadOptions, columns: Sequence[str]
) -> ReadOptions:
    """Keep the role of each column that an earlier file had. A new column may fill a role left empty."""
    column_of, known = {key_of(column): column for column in table.columns}, set(map(key_of, columns))
    guessed = guess_columns(table, given)
    chosen: dict[str, object] = {}
    for field in COLUMN_FIELDS:
        if name := getattr(before, field):
            chosen[field] = name if name in table.columns else column_of.get(key_of(name))
        elif field != "status" and key_of(getattr(guessed, field) or "") in known:
            chosen[field] = ""
    results = [column_of[key_of(name)] for name in before.result or () if key_of(name) in column_of]
    results += [name for name in guessed.result or () if key_of(name) not in known]
    chosen["result"] = tuple(results)
    if before.status == "":
        chosen["status"] = ""
    if chosen["start"]:
        chosen["time_unit"] = before.time_unit
    unset = {field: value for field, value in chosen.items() if getattr(given, field) is None}
    return given.model_copy(update=unset | {"file_order": given.file_order or before.file_order})


def check_columns(table: Table, given: ReadOptions, resolved: ReadOptions) -> None:
    for field in REQUIRED:
        column = getattr(resolved, field)
        if not column and field == "start" and (table.format == "xes" or resolved.file_order):
            continue  # A log with order alone.
        if not column:
            raise no_column(table.columns, field)
        twin = f"{column} (2)"
        if (
            getattr(given, field) is None
            and twin in table.columns
            and not table.frame[twin].equals(table.frame[column])
        ):
            raise ColumnNeeded(
                field, f"Two columns are called {quoted(column)}. The second goes by {quoted(twin)}."
            )


class _ColumnGuesser:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self._samples: dict[str, pl.Series] = {}
        self._clock_counts: dict[str, int] = {}
        self.chosen: dict[str, str] = {
            field: name and named_column(table.columns, name, field)
            for field in COLUMN_FIELDS
            if (name := getattr(options, field)) is not None
        }
        self.named_results = [named_column(table.columns, name, "result") for name in options.result or ()]

    @property
    def free(self) -> list[str]:
        taken = {*self.chosen.values(), *self.named_results}
        return [column for column in self.table.columns if column not in taken]

    @property
    def free_texts(self) -> list[pl.Series]:
        return [cells for name in self.free if (cells := self.table.frame[name]).dtype == pl.String]

    def by_name(self, field: str, names: Sequence[str], *groups: Sequence[str]) -> None:
        """Choose a column from the first group of columns that has a match; from all if no group is given."""
        for group in groups or [self.table.columns]:
            self.choose(field, guess_column([name for name in self.free if name in group], names))

    def choose(self, field: str, column: str | None) -> None:
        if column and field not in self.chosen:
            self.chosen[field] = column

    def sample(self, column: str) -> pl.Series:
        if column not in self._samples:
            cells = without_blanks(self.table.frame[column].drop_nulls().head(_SAMPLE))
            self._samples[column] = as_text(cells.drop_nulls() if cells.has_nulls() else cells)
        return self._samples[column]

    def times(self) -> None:
        clocks = [cells.name for cells in self.free_texts if _mostly(self.sample(cells.name), CLOCK)]
        clocks += filter(self._is_padded_clock, self.free)
        named = [
            column
            for column in self.free
            if key_of(column) in _TIME_KEYS and column not in clocks and not self._is_flag(column)
        ]
        filled = [column for column in named if self.table.frame[column].count()]
        # Of "date" and "time", the one that holds both is the better.
        with_clock = [column for column in filled if 2 * self._clock_count(column) > len(self.sample(column))]
        self.by_name("start", synonyms.START, with_clock, filled)
        self.by_name("end", synonyms.END, with_clock, filled, named)
        if "start" in self.chosen and self.options.start is None:
            self.by_name("end", synonyms.STAMP, named)
        self.by_name("start", synonyms.TIME, with_clock, filled)
        # pm4py copies a log's one column of times under its own name, and keeps the first.
        end, frame = self.chosen.get("end"), self.table.frame
        is_pm4py = self.chosen.get("start") == "time:timestamp" and self.options.end is None
        if is_pm4py and end and frame[end].equals(frame["time:timestamp"]):
            del self.chosen["end"]
        if "start" not in self.chosen:
            self._times_by_content()
        if "start" not in self.chosen and self.options.end is None and "end" in self.chosen:
            self.chosen["start"] = self.chosen.pop("end")
        if "start" not in self.chosen:
            self.by_name("start", synonyms.START + synonyms.TIME)
        elif self.chosen["start"] and self._lacks_clock(self.chosen["start"]):
            self._clocks(clocks)

    def _is_padded_clock(self, column: str) -> bool:
        """Tell times of day that all have one date: a database's dummy, or any beside a column of dates."""
        word = next((word for word in _CLOCK_WORDS if key_of(column).endswith(word)), None)
        if not word or not (day := only_date(self.sample(column))):
            return False
        dated = [key_of(other) for other in self.free if other != column and self._lacks_clock(other)]
        stem = key_of(column).removesuffix(word)
        return bool(dated and _DUMMY_DATE.search(day)) or any(stem + it in dated for it in _DATE_WORDS)

    def _times_by_content(self) -> None:
        dated = [
            column
            for column in self.free
            if not _NOT_EVENT_WORDS & set(words_of(column)) and share_of_dates(self.sample(column)) > 0.5
        ]
        starts = [column for column in dated if _START_WORDS & set(words_of(column))]
        ends = [column for column in dated if _END_WORDS & set(words_of(column))]
        if len(starts) == 1:
            self.choose("start", starts[0])
            self.choose("end", ends[0] if len(ends) == 1 else None)
        elif len(dated) == 1 and "end" not in self.chosen:
            self.choose("start", dated[0])

    def _lacks_clock(self, column: str) -> bool:
        return not self._clock_count(column) and share_of_dates(self.sample(column)) > 0.5

    def _clock_count(self, column: str) -> int:
        """Count the cells of the sample that have a time of day other than midnight."""
        if column not in self._clock_counts:
            clocks = without_midnight(self.sample(column)).str.contains(":", literal=True)
            self._clock_counts[column] = int(clocks.sum())
        return self._clock_counts[column]

    def _is_flag(self, column: str) -> bool:
        """Return whether a column holds yes and no, as one called "completed" may."""
        if self.table.frame[column].dtype != pl.String or self.sample(column).is_empty():
            return False
        return self.sample(column).str.contains("(?i)^(?:yes|no|y|n|true|false)$").all()

    def _clocks(self, clocks: list[str]) -> None:
        time_named = [column for column in self.free if key_of(column).endswith(_CLOCK_WORDS)]
        bare = f"{_BARE_CLOCK}|{_DAY_FRACTION}"
        named = clocks + [column for column in time_named if _mostly(self.sample(column), bare)]
        self.by_name("start_clock", synonyms.START + synonyms.TIME, named)
        if self.chosen.get("end") != "":
            self.by_name(
                "end_clock" if "start_clock" in self.chosen or "end" in self.chosen else "start_clock",
                synonyms.END,
                named,
            )
        # "Visit time" belongs to "Visit date".
        for field in ("start", "end"):
            stem = set(words_of(self.chosen.get(field, ""))) - set(_DATE_WORDS)
            for column in self.free:
                if stem and column in named and set(words_of(column)) - set(_CLOCK_WORDS) == stem:
                    self.choose(f"{field}_clock", column)

    def lifecycle(self) -> None:
        frame = self.table.frame
        if not any(
            self.chosen.get(field) and frame[self.chosen[field]].count() for field in ("end", "end_clock")
        ):
            self.choose("lifecycle", next((it.name for it in self.free_texts if holds_transitions(it)), None))
        case, activity = self.chosen.get("case"), self.chosen.get("activity")
        if case and activity and self.chosen.get("lifecycle"):
            column = guess_column(self.free, [*synonyms.INSTANCE, f"{activity} id"])
            # A number that is new on every row ties nothing together.
            if column and frame[column].n_unique() < frame.height:
                self.choose("instance", column)

    def status(self, results: Sequence[str]) -> None:
        if "status" not in self.chosen:
            frame = self.table.frame
            columns = (cells for cells in self.free_texts if cells.name not in results)
            self.choose(
                "status", status_column(columns, frame.get_column(self.chosen.get("case", ""), default=None))
            )

    def results(self) -> tuple[str, ...]:
        if self.options.result is not None:
            return tuple(dict.fromkeys(self.named_results))
        if general := guess_column(self.free, synonyms.RESULT):
            return (general,)
        if not self.chosen.get("activity") or not self.free:
            return ()
        activities = as_text(self.table.frame[self.chosen["activity"]].unique().head(limits.ACTIVITIES))
        return tuple(sorted(columns_named_as_activities(self.free, activities)))


def _mostly(sample: pl.Series, pattern: str) -> bool:
    return sample.str.contains(pattern).sum() > len(sample) / 2
