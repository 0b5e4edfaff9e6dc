"""Gives an event log's activities, results and delays as sequences and as ASP facts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.criteria.cases import LogCases
from mining.engines.logs.activities.counts import events_by_name
from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.activities.settings import ActivitySettings, is_leftovers
from mining.engines.logs.activities.stay_ends import propose_stay_ends
from mining.engines.logs.event_log import NO_VALUE, EventLog, Precision
from mining.engines.logs.series import find_series
from mining.engines.patterns.asp_text import query_rules, terms
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.calendar import Calendar, in_rising_order, with_dates_first
from mining.engines.patterns.cohort import AttritionStep
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.mining_input import FactOptions, MiningInput
from mining.engines.patterns.on_logs import groups, items
from mining.engines.patterns.on_logs.cutting import STAY_RATIO, UNMATCHED, cut_alike, shuffled
from mining.engines.patterns.on_logs.frequent import NEARLY_ALWAYS
from mining.engines.patterns.on_logs.groups import Group, spelled
from mining.engines.patterns.on_logs.lengths import length_sets
from mining.engines.patterns.on_logs.matched_sets import MatchedSets
from mining.engines.patterns.on_logs.result_terms import ResultTerms
from mining.engines.patterns.on_logs.unordered import unordered_activities
from mining.engines.patterns.sequences import Integers, Item, PatternSet, moment_of
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from mining.engines.words import counted, listed

_MAX_TICKS = 1 << 30  # So that the difference of two times fits clingo's integers.
_FACTS_A_PART = 200_000
THRESHOLD_BEFORE_AN_EVENT = 10  # Such groups are small, and what warns of the event is in few of them.


class EventLogInput(MiningInput):
    """The mining input that an event log gives."""

    query: LogQuery
    group_size = 0  # Before matching.
    after_stay = 0  # The matched cases of the group whose defining event came after their stay.

    def __init__(
        self,
        log: EventLog,
        query: LogQuery,
        group: Group | None = None,
        settings: ActivitySettings | None = None,
    ) -> None:
        """Select the cases. Emerging patterns set `group` against the rest, or else the query's own group."""
        self.log, self.query, self.notes = log, query, []
        self._settings = settings or ActivitySettings()
        longest = int(log.elapsed.max(initial=0))
        self.tick = tick = next(unit for unit in (SECOND, MINUTE, HOUR) if longest // unit < _MAX_TICKS)
        self.constants = {"hour": HOUR // tick, "day": DAY // tick}
        self.predicates = Predicates.of_logs(query.compares)
        if query.rules:
            self.predicates = replace(
                self.predicates,
                units=self.constants,
                sizes={"time": longest // tick, **self._results.sizes()},
                activities=log.activity.names,
                with_decimals=self._results.with_decimals(),
            )
        self._is_date = log.date_starts & ~log.marked(Precision.FILE_ORDER)
        self._time, self._slack = self._ticks()
        limits = (query.max_gap_hours, query.max_span_hours)
        self.gap, self.span = (None if hours is None else self._limit(hours) for hours in limits)
        self.required, self.forbidden = (
            [terms.string(spelled(log.activity.names, it, "activity", field)) for it in getattr(query, field)]
            for field in ("required", "forbidden")
        )
        self._limits = items.read_limits(query.result_limits, log.activity.names)
        self.attrition = [AttritionStep("In the log", log.case_count)]
        origins: Integers = log.offsets[:-1]
        self._is_outcome = np.zeros(log.event_count, np.bool_)
        self._has_begun = self._has_ended = ~self._is_outcome  # By the case's cut, if it has one.
        kept = np.ones(log.case_count, np.bool_)
        if query.task == "case-crossover":
            self._is_outcome = is_one_of(log.activity, groups.outcome_names(query, log))
            origins, kept = self._count_from_outcome()
        elif query.task == "emerging":
            group = group or Group.meeting(groups.criteria_of(query, log), LogCases(log, log.timezone))
            if group.members.all() or not group.members.any():
                raise Refusal("The group holds every case or none, so there is nothing to set it against.")
            if group.onsets is not None:
                kept = self._cut(group.members, group.onsets)
            else:
                self._match_by_length(group.members)
            self.in_group = group.members[kept]
        usual: dict[str, float] = {"growth": query.growth or (1.25 if self.is_cut else 2.0)}
        if self.is_cut and "min_support" not in query.model_fields_set:
            usual["min_support"] = THRESHOLD_BEFORE_AN_EVENT
        self.query = query.model_copy(update=usual)
        self.patients = np.flatnonzero(kept)
        self._is_kept = kept[log.case_of_event] & self._has_begun
        self.left_out = self._background()
        self._rows = np.flatnonzero(self._is_kept & ~self.left_out[log.activity.codes])
        self._number = np.cumsum(kept) - 1
        if self._is_date[self._rows].any() and not self._is_date.all():
            self.calendar = self._calendar(origins)

    @property
    def steps(self) -> str:
        """Return what patterns are made of: one of `LOG_STEPS`, other than "auto"."""
        if self.query.steps != "auto":
            return self.query.steps
        return "all" if self.is_cut else "activities" if self.in_group is None else "results"

    def events(self) -> tuple[Sequence[Item], Integers, Integers, Integers]:
        own = self._rows[~self._is_outcome[self._rows]]
        others, codes = self._derived_events()
        rows, item = np.concatenate([own, others]), np.concatenate([self.log.activity.codes[own], codes])
        return self._items, self._number[self.log.case_of_event[rows]], self._time[rows], item

    def patients_with_events(self) -> int:
        return (
            super().patients_with_events()
            if self.window
            else np.unique(self.log.case_of_event[self._rows]).size
        )

    def items_by_term(self) -> Mapping[str, Item]:
        return {item.term: item for item in self._items}

    def orders_steps(self, patterns: PatternSet, known: Sequence[Item]) -> NDArray[np.bool_]:
        """Mark those with two steps besides a stay's start and end, between which all care comes anyway."""
        log, names = self.log, [item.text for item in known]
        opens = np.bincount(log.activity.codes[log.offsets[:-1]], minlength=len(log.activity.names))
        usual = np.flatnonzero(opens >= NEARLY_ALWAYS * events_by_name(log.activity)).tolist()
        starts = {*self._settings.stay_starts, *(log.activity.names[code] for code in usual)}
        is_start, is_end = (np.array([name in it for name in names]) for it in (starts, self._stay_ends))
        is_step = np.array([*(not is_leftovers(name) for name in names), False])
        first, last = patterns.items[:, 0], patterns.items[np.arange(len(patterns)), patterns.lengths - 1]
        return np.asarray(is_step[patterns.items].sum(axis=1) - is_start[first] - is_end[last] >= 2)

    def sequence_rules(self) -> str:
        has_items = self.steps != "activities" or bool(self._limits)
        return query_rules.log_sequences(
            self.query, self.tick, self.window, has_calendar=bool(self.calendar), has_items=has_items
        )

    def facts(self, signature: str, fact_options: FactOptions) -> list[str]:
        name = signature.partition("/")[0]
        if name == "patient":
            return [f"patient(0..{len(self.patients) - 1}).\n"]
        if name == "in_group":
            return [terms.facts(name, np.argwhere([] if self.in_group is None else self.in_group).tolist())]
        rows, codes = (
            self._derived_events()
            if name == "form_item"
            else (self._rows, self.log.activity.codes[self._rows])
        )
        slices = (slice(begin, begin + _FACTS_A_PART) for begin in range(0, len(rows), _FACTS_A_PART))
        parts = [self._event_facts(name, rows[it], codes[it], fact_options) for it in slices]
        return parts + ["result(P,T,A,R) :- _exact(P,T,A,(R,_)).\n"] * (name == "result")

    def _event_facts(self, name: str, rows: Integers, codes: Integers, fact_options: FactOptions) -> str:
        log = self.log
        patient, kept = self._number[log.case_of_event[rows]], np.ones(len(rows), np.bool_)
        if name in ("result", "milli_result"):
            kept = (log.result.codes[rows] != NO_VALUE) & self._has_ended[rows]
        elif fact_options.form_only:
            kept = self.side_of(patient, self._time[rows]) >= 0
        rows = rows[kept]
        columns: list[Any] = [
            patient[kept],
            self._time[rows] + fact_options.later_by * ~self._is_outcome[rows],
            terms.column([item.term for item in self._items], codes[kept]),
        ]
        if name == "result":
            return terms.facts_by_columns("_exact", *columns, self._results.exact(rows))
        if name == "milli_result":
            columns.append(self._results.thousandths(rows))
        return terms.facts_by_columns(name, *columns)

    @cached_property
    def _stay_ends(self) -> set[str]:
        named = set(self._settings.stay_ends) & set(self.log.activity.names)
        return named or set(propose_stay_ends(self.log).activities)

    @cached_property
    def _results(self) -> ResultTerms:
        return ResultTerms(self.log)

    @cached_property
    def _derived(self) -> list[items.Derived]:
        """The items of results and delays, with their events. A result is known once its event has ended."""
        found, all_tests = list[items.Derived](), self.steps in ("results", "all")
        if all_tests or self._limits:
            results = items.result_items(self.log, self._settings.ranges, self._limits, all_tests=all_tests)
            found += [it._replace(events=it.events[self._has_ended[it.events]]) for it in results]
        if self.steps in ("delays", "all"):
            found += items.delay_items(self.log, self.log.date_starts)
        return found

    @cached_property
    def _items(self) -> list[Item]:
        return [*map(items.activity_item, self.log.activity.names), *(it.item for it in self._derived)]

    def _derived_events(self) -> tuple[Integers, Integers]:
        """Return the rows of the log that results and delays make items of, and those items."""
        rows = np.concatenate([np.zeros(0, np.int64), *(it.events for it in self._derived)])
        codes = np.arange(len(self.log.activity.names), len(self._items))
        kept = self._is_kept[rows] & ~self._is_outcome[rows]
        return rows[kept], np.repeat(codes, [len(it.events) for it in self._derived] or 0)[kept]

    def _background(self) -> NDArray[np.bool_]:
        """Mark the activities that automatic steps leave out of frequent patterns, and note them."""
        log, query, names = self.log, self.query, self.log.activity.names
        if query.compares or query.task == "rare" or query.steps != "auto" or query.rules or self._limits:
            return np.zeros(len(names), np.bool_)
        series = find_series(log)
        found = np.array([name in series for name in names], np.bool_)
        if self.gap is None and self.span is None:
            found |= unordered_activities(log, self._time, found, query.floor)
        counts = events_by_name(log.activity)
        found &= counts > 0
        if self.required:
            found &= np.array([terms.string(name) not in self.required for name in names])
        if found.any():
            commonest = (names[code] for code in np.argsort(-counts, kind="stable").tolist() if found[code])
            self.notes.append(
                f"Left out, since they come all through a stay or in any order: {listed(commonest, 8)}. "
                "To count them too, set the steps to “activities”."
            )
        return found

    def _cut(self, members: NDArray[np.bool_], onsets: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Cut the group's cases at their defining event, and the rest alike. Return the matched cases."""
        log = self.log
        cuts = cut_alike(log, self._is_date, members, onsets, self._stay_ends, self.query.seed)
        kept = cuts.sets != UNMATCHED
        if not cuts.has_history.any():
            raise Refusal(
                "The event that defines the group opens each of its cases, so nothing comes before it."
            )
        if not kept.any():
            raise Refusal(
                "No other case was followed for as long as it takes the group’s defining event to come, "
                "so there is nothing to set the group against."
            )
        self.is_cut, self._has_begun, self._has_ended = True, cuts.starts_before, cuts.ends_before
        self.matched_sets = MatchedSets(cuts.sets[kept], members[kept], cuts.shuffled[kept])
        self.group_size, self.after_stay = int(members.sum()), int(cuts.after_stay[kept].sum())
        for words, left in (
            (
                "Without group cases that have nothing before their defining event",
                ~members | cuts.has_history,
            ),
            ("Without group cases that have no matched case", ~members | kept),
            ("Without other cases that were not drawn as a match", kept),
        ):
            if left.sum() < self.attrition[-1].remaining:
                self.attrition.append(AttritionStep(words, int(left.sum())))
        return kept

    def _match_by_length(self, members: NDArray[np.bool_]) -> None:
        sets = length_sets(self.log, members)
        if sets.any():
            self.matched_sets = MatchedSets(sets, members, np.argsort(shuffled(self.log, self.query.seed)))
        own, others = (np.quantile(self.log.lengths[it], 0.5, method="lower") for it in (members, ~members))
        if max(own, others) > STAY_RATIO * min(own, others):
            self.notes.append(
                f"The median number of events is {own:,} in the group and {others:,} in the rest."
            )
        if (alone := int((members & ~np.isin(sets, sets[~members])).sum())) > members.sum() / 10:
            self.notes.append(
                f"For {counted(alone, 'case')} of the group, no other case has a similar number of events. "
                "Such a case is in the counts, but cannot support a finding."
            )

    def _limit(self, hours: float) -> int:
        return query_rules.ticks(hours, self.tick) + self._slack

    def _ticks(self) -> tuple[Integers, int]:
        """Return each event's time in its case, and the most by which any gave way to keep a file's order."""
        log, query = self.log, self.query
        limits = (query.max_gap_hours, query.max_span_hours)
        if not log.has_times and (query.task == "case-crossover" or limits != (None, None)):
            raise Refusal("This log has only the order of its events, so it has no windows, gaps or spans.")
        if self._is_date.all():
            return self._days_from(log.offsets[:-1]) * self.constants["day"], 0
        ticks: Integers = log.elapsed // self.tick
        if self._is_date.any():
            ticks = with_dates_first(log.case_of_event, ticks, log.start_days, self._is_date)
            return ticks - ticks[log.offsets[log.case_of_event]], 0
        apart = np.diff(log.elapsed, prepend=0)
        if not (apart == 1).any():  # Reading in file order sets rows that tie a microsecond apart.
            return ticks, 0
        ordered = in_rising_order(log.case_of_event, ticks, apart != 0)
        return ordered, int((ordered - ticks).max())

    def _days_from(self, origins: Integers) -> Integers:
        """Return each event's calendar day, counted from that of one event in each case."""
        return self.log.start_days - self.log.start_days[origins][self.log.case_of_event]

    def _calendar(self, origins: Integers) -> Calendar:
        case = self.log.case_of_event
        rows = self._rows[(np.bincount(case, self._is_date) > 0)[case[self._rows]]]
        moments, firsts = np.unique(moment_of(self._number[case[rows]], self._time[rows]), return_index=True)
        days = self._days_from(origins)[rows[firsts]].astype(np.int32)
        return Calendar(moments, days, self._is_date[rows[firsts]], self.constants["day"])

    def _count_from_outcome(self) -> tuple[Integers, NDArray[np.bool_]]:
        """Count time from each case's first outcome. Return those, and the cases observed for both windows.

        A case is observed from its first event.
        """
        log, case = self.log, self.log.case_of_event
        self.window = self.control_offset = self._limit(self.query.window_hours)
        outcomes, origins = np.flatnonzero(self._is_outcome), log.offsets[:-1].copy()
        outcomes = outcomes[np.lexsort((self._time[outcomes], case[outcomes]))]
        cases, firsts = np.unique(case[outcomes], return_index=True)
        origins[cases] = outcomes[firsts]
        self._time = self._time - self._time[origins][case]
        in_days = self._is_date | self._is_date[origins][case]
        since = np.where(in_days, self._days_from(origins) * self.constants["day"], self._time)
        has_outcome = np.bincount(cases, minlength=log.case_count) > 0
        kept = has_outcome & (
            np.bincount(case, since <= 3 * self._slack - 2 * self.window, log.case_count) > 0
        )
        self.attrition += [
            AttritionStep("With the outcome", int(has_outcome.sum())),
            AttritionStep(
                f"Observed for the {2 * self.query.window_hours:g} hours before it", int(kept.sum())
            ),
        ]
        return origins, kept
