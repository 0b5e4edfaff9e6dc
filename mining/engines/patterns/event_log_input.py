"""Gives an event log's activities as sequences and as ASP facts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs.event_log import NO_VALUE, EventLog, Precision
from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp_text import query_rules, terms
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.calendar import Calendar, with_dates_first
from mining.engines.patterns.cohort import AttritionStep
from mining.engines.patterns.mining_input import FactOptions, MiningInput
from mining.engines.patterns.parameters import LogQuery
from mining.engines.patterns.sequences import Integers, Item, moment_of
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from mining.engines.words import listed, quoted

_MAX_TICKS = 1 << 30  # So that the difference of two times fits clingo's integers.


class EventLogInput(MiningInput):
    """The mining input that an event log gives."""

    query: LogQuery

    def __init__(self, log: EventLog, query: LogQuery, group: NDArray[np.bool_] | None = None) -> None:
        """Select the cases. `group` marks those that emerging patterns set against the rest."""
        self.log, self.query, self.predicates, self.notes = log, query, Predicates.of_logs(query.compares), []
        longest = int(log.elapsed.max(initial=0))
        self.tick = tick = next(unit for unit in (SECOND, MINUTE, HOUR) if longest // unit < _MAX_TICKS)
        self.constants = {"hour": HOUR // tick, "day": DAY // tick}
        limits = (query.max_gap_hours, query.max_span_hours)
        self.gap, self.span = (None if hours is None else query_rules.ticks(hours, tick) for hours in limits)
        self.required, self.forbidden = (
            [self._items()[self._code(name, field)].term for name in getattr(query, field)]
            for field in ("required", "forbidden")
        )
        self.attrition = [AttritionStep("In the log", log.case_count)]
        self._is_date = log.date_starts & ~log.marked(Precision.FILE_ORDER)
        self._time = self._ticks()
        origins: Integers = log.offsets[:-1]
        self._is_outcome = np.zeros(log.event_count, np.bool_)
        if query.outcome_activity and query.compares:
            self._is_outcome = log.activity.codes == self._code(query.outcome_activity, "outcome_activity")
        kept = np.ones(log.case_count, np.bool_)
        if query.task == "case-crossover":
            origins, kept = self._count_from_outcome()
        elif query.task == "emerging":
            self.in_group = self._group() if group is None else group
            if 0 in (self.in_group.sum(), (~self.in_group).sum()):
                raise Refusal("The group holds every case or none, so there is nothing to set it against.")
        self.patients = np.flatnonzero(kept)
        self._rows = np.flatnonzero(kept[log.case_of_event])
        self._number = np.cumsum(kept) - 1
        if self._is_date[self._rows].any() and not self._is_date.all():
            self.calendar = self._calendar(origins)

    def events(self) -> tuple[Sequence[Item], Integers, Integers, Integers]:
        rows = self._rows[~self._is_outcome[self._rows]]
        patient = self._number[self.log.case_of_event[rows]]
        return self._items(), patient, self._time[rows], self.log.activity.codes[rows]

    def items_by_term(self) -> Mapping[str, Item]:
        return {item.term: item for item in self._items()}

    def sequence_rules(self) -> str:
        return query_rules.log_sequences(self.query, self.tick, has_calendar=bool(self.calendar))

    def facts(self, signature: str, fact_options: FactOptions) -> str:
        log, name, rows = self.log, signature.partition("/")[0], self._rows
        if name == "patient":
            return f"patient(0..{len(self.patients) - 1}).\n"
        if name == "in_group":
            return terms.facts(name, np.argwhere([] if self.in_group is None else self.in_group).tolist())
        if name == "result":
            rows = rows[log.result.codes[rows] != NO_VALUE]
        elif fact_options.form_only:
            rows = rows[self.side_of(self._number[log.case_of_event[rows]], self._time[rows]) >= 0]
        columns: list[Any] = [
            self._number[log.case_of_event[rows]],
            self._time[rows] + fact_options.later_by * ~self._is_outcome[rows],
            terms.column([item.term for item in self._items()], log.activity.codes[rows]),
        ]
        if name == "result":
            columns.append(self._results(rows))
        return terms.facts_by_columns(name, *columns)

    def _ticks(self) -> Integers:
        """Return each event's time in its case."""
        log, query = self.log, self.query
        if not log.has_times and (query.task == "case-crossover" or (self.gap, self.span) != (None, None)):
            raise Refusal("This log has only the order of its events, so it has no windows, gaps or spans.")
        if not self._is_date.any():
            return log.elapsed // self.tick
        if self._is_date.all():
            return self._days_from(log.offsets[:-1]) * self.constants["day"]
        ticks = with_dates_first(log.case_of_event, log.elapsed // self.tick, log.start_days, self._is_date)
        return ticks - ticks[log.offsets[log.case_of_event]]

    def _days_from(self, origins: Integers) -> Integers:
        """Return each event's calendar day, counted from that of one event in each case."""
        return self.log.start_days - self.log.start_days[origins][self.log.case_of_event]

    def _calendar(self, origins: Integers) -> Calendar:
        case = self.log.case_of_event
        rows = self._rows[(np.bincount(case, self._is_date) > 0)[case[self._rows]]]
        moments, firsts = np.unique(moment_of(self._number[case[rows]], self._time[rows]), return_index=True)
        days = self._days_from(origins)[rows[firsts]].astype(np.int32)
        return Calendar(moments, days, self._is_date[rows[firsts]], self.constants["day"])

    def _results(self, rows: Integers) -> Any:
        """Return these events' results as terms: whole numbers, or else strings.

        A number in another unit than its activity's commonest stays a string, so that no rule pools them.
        """
        log, read = self.log, self.log.result.measurements
        texts = [terms.string(text) for text in log.result.names]
        # “<5” is 4 and “>90” is 91, so that each lies on the right side of its own limit.
        whole = np.select(
            [read.low == read.high, read.value == read.high, read.value == read.low],
            [read.value.round(), np.floor(read.value), np.ceil(read.value)],
            read.value.round(),
        )
        numbers = [str(int(it)) if abs(it) < 2e9 else text for it, text in zip(whole, texts, strict=False)]
        units, is_number = log.result_units.codes + 1, ~np.isnan(log.result_numbers)
        counts = np.zeros((len(log.activity.names), len(log.result_units.names) + 1), np.int64)
        np.add.at(counts, (log.activity.codes[is_number], units[is_number]), 1)
        is_other = units[rows] != counts.argmax(axis=1)[log.activity.codes[rows]]
        return terms.column(numbers + texts, log.result.codes[rows] + len(texts) * is_other)

    def _items(self) -> list[Item]:
        names = self.log.activity.names
        return [Item(name, term := terms.string(name), name, frozenset({term})) for name in names]

    def _code(self, name: str, field: str) -> int:
        return _index_of(self.log.activity.names, name, "activity", field)

    def _count_from_outcome(self) -> tuple[Integers, NDArray[np.bool_]]:
        """Count time from each case's first outcome. Return those, and the cases observed for both windows.

        A case is observed from its first event.
        """
        log, case = self.log, self.log.case_of_event
        self.window = self.control_offset = query_rules.ticks(self.query.window_hours, self.tick)
        outcomes, origins = np.flatnonzero(self._is_outcome), log.offsets[:-1].copy()
        outcomes = outcomes[np.lexsort((self._time[outcomes], case[outcomes]))]
        cases, firsts = np.unique(case[outcomes], return_index=True)
        origins[cases] = outcomes[firsts]
        self._time = self._time - self._time[origins][case]
        in_days = self._is_date | self._is_date[origins][case]
        since = np.where(in_days, self._days_from(origins) * self.constants["day"], self._time)
        has_outcome = np.bincount(cases, minlength=log.case_count) > 0
        kept = has_outcome & (np.bincount(case, since <= -2 * self.window, log.case_count) > 0)
        self.attrition += [
            AttritionStep("With the outcome", int(has_outcome.sum())),
            AttritionStep(
                f"Observed for the {2 * self.query.window_hours:g} hours before it", int(kept.sum())
            ),
        ]
        return origins, kept

    def _group(self) -> NDArray[np.bool_]:
        log, query = self.log, self.query
        if bool(query.group_attribute) == bool(query.outcome_activity):
            raise Refusal(
                "Emerging patterns set one group of cases against the rest. Name it in one way: "
                "by an outcome activity, by an attribute and its value, or by a list of cases."
            )
        if query.outcome_activity:
            return np.bincount(log.case_of_event[self._is_outcome], minlength=log.case_count) > 0
        names = list(log.case_attributes)
        column = log.case_attributes[
            names[_index_of(names, query.group_attribute, "attribute", "group_attribute")]
        ]
        return column.codes == _index_of(column.names, query.group_value, "value", "group_value", show=False)


def _index_of(names: Sequence[str], name: str, what: str, field: str, *, show: bool = True) -> int:
    """Return the index of a name, spelled exactly or else in another letter case."""
    exact = [place for place, each in enumerate(names) if each == name]
    alike = exact or [place for place, each in enumerate(names) if each.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        known = f" There are: {listed(names)}." if show and names else ""
        raise InvalidParameter(field, f"No {what} is called {quoted(name)}.{known}")
    return alike[0]
