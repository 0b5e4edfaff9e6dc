"""The input of pattern mining, whether it comes from claims or from an event log."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.asp_text import query_rules
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.calendar import Calendar
from mining.engines.patterns.cohort import AttritionStep
from mining.engines.patterns.parameters import Query
from mining.engines.patterns.sequences import CASE, CONTROL, Integers, Item, Sequences

if TYPE_CHECKING:
    from mining.engines.patterns.on_logs.matched_sets import MatchedSets


class FactOptions(NamedTuple):
    """The options that say which facts rules are given, and at which times."""

    later_by: int = 0  # Moves all but the outcome, which puts the control window where the case window is.
    drugs: Collection[str] | None = None  # The terms of the only drugs that the rules can be about.
    in_windows: bool = False  # Whether deliveries outside the windows can make no difference.
    form_only: bool = False  # Just what the form's own sequence rules use.


class MiningInput(ABC):
    """What a study mines. Patients are numbered from 0, and times are whole ticks from each one's origin."""

    query: Query
    predicates: Predicates
    patients: NDArray[np.int64]  # Their places in the claims or the log.
    attrition: list[AttritionStep]
    notes: list[str]
    tick: int  # In microseconds.
    required: Sequence[str]  # As terms.
    forbidden: Sequence[str]
    gap: int | None
    span: int | None
    window: int | None = None
    control_offset = 0
    lag = 0  # Between the case window and time 0.
    in_group: NDArray[np.bool_] | None = None
    matched_sets: "MatchedSets | None" = None  # For a group: by the time of its event, or by length.
    is_cut = False  # Whether only what came before the group's defining event counts.
    constants: Mapping[str, int] = {}
    calendar: Calendar | None = None  # Only for a log with dates among its times.

    @abstractmethod
    def events(self) -> tuple[Sequence[Item], Integers, Integers, Integers]:
        """Return the items, and each event's patient, time and item, as the query defines them."""

    @abstractmethod
    def items_by_term(self) -> Mapping[str, Item]:
        """Return the items that users' own sequence rules are likely to make."""

    @abstractmethod
    def facts(self, signature: str, fact_options: FactOptions) -> list[str]:
        """Return the text of a predicate's facts in parts, since a large log's is too long to copy."""

    @abstractmethod
    def sequence_rules(self) -> str: ...

    def constraints(self) -> str:
        return query_rules.items(self.required, self.forbidden) + self.limits()

    def limits(self) -> str:
        return query_rules.limits(self.gap, self.span, self.calendar.day_length if self.calendar else None)

    def has_right_switches(self, items: Sequence[Item], patterns: NDArray[np.int32]) -> NDArray[np.bool_]:
        return np.ones(len(patterns), np.bool_)

    def cautions(self, reads: Collection[str]) -> list[str]:
        """Return what the user should know of the data, given the predicates that their rules read."""
        return []

    def side_of(self, patient: Integers, time: Integers) -> Integers:
        """Return CASE or CONTROL for each event, or -1 if it is in neither sequence."""
        if self.in_group is not None:
            return np.where(self.in_group[patient], CASE, CONTROL)
        if self.window is None:
            return np.full(len(time), CASE)
        if self.calendar:
            time = self.calendar.elapsed(patient, time)[0]
        time = time + self.lag
        earlier = time + self.control_offset
        in_control = (-self.window <= earlier) & (earlier < 0) & self.query.compares
        in_case = (-self.window <= time) & (time < 0)
        return np.int8(-1) + in_case * np.int8(CASE + 1) + in_control * np.int8(CONTROL + 1)

    def sequences_of(
        self, items: Sequence[Item], patient: Integers, time: Integers, item: Integers
    ) -> Sequences:
        side = self.side_of(patient, time)
        kept = slice(None) if side.min(initial=0) >= 0 else side >= 0
        return Sequences.of(len(self.patients), items, (2 * patient + side)[kept], time[kept], item[kept])

    def calendar_of(self, sequences: Sequences) -> Calendar | None:
        """Return the calendar, unless rules gave the sequences times of their own making."""
        is_own = self.calendar and self.calendar.covers(sequences.sequence >> 1, sequences.time)
        return self.calendar if is_own else None

    def patients_with_events(self) -> int:
        _, patient, time, _ = self.events()
        return int(np.count_nonzero(np.bincount(patient[self.side_of(patient, time) >= 0])))

    @property
    def sides(self) -> tuple[int, int]:
        """Return how many patients are on the case side, and on the control side."""
        if self.in_group is None:
            return len(self.patients), len(self.patients)
        return int(self.in_group.sum()), int((~self.in_group).sum())

    @property
    def growth(self) -> Fraction:
        """Return the growth rate as a ratio of supports, in numbers whose sums fit clingo's 32 bits."""
        case, control = (max(side, 1) for side in self.sides)
        exact = Fraction(str(self.query.growth)) * case / control
        return exact.limit_denominator(max(1, int(2e9 / (case * (1 + self.query.growth)))))
