"""Reasons about an event's timing, duration, result or resource."""

import math

import numpy as np

from mining.engines.anomaly.context.details import MIN_AFTER_SAME, groups_of
from mining.engines.anomaly.context.encoding import DETAILS
from mining.engines.anomaly.context.evidence import LogEvidence
from mining.engines.anomaly.context.value_counts import ValueCounts
from mining.engines.anomaly.context.wording import few, sentences
from mining.engines.anomaly.reasons import CaseReason, Kind
from mining.engines.logs.elapsed_times import between_starts, durations
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.measurements import read_measurement
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from mining.engines.words import WholeDays, duration

USUAL = 0.9
DIRECTIONS = {"number": ("low", "high"), "duration": ("short", "long")}


class _DetailExplainer:
    """Words one detail of one event, against the reference log's values of that detail."""

    def __init__(
        self, value_counts: ValueCounts, log: EventLog, evidence: LogEvidence, event: int, detail: int
    ) -> None:
        encoded = evidence.encoded
        self.log, self.event, self.name, self.basis = log, event, log.activity[event], DETAILS[detail]
        self.value, self.high = float(encoded.details[event, detail]), evidence.details.high[event, detail]
        wide, narrow = groups_of(
            encoded.activity, encoded.scales, len(encoded.names.activities) + 1, event, detail
        )
        self.alike = value_counts.group(narrow)
        self.counted_after = ""
        if narrow != wide and self.alike.total >= MIN_AFTER_SAME:
            self.counted_after = log.activity[event - 1]
        elif narrow != wide:
            self.alike = value_counts.group(wide)
        self.total = self.alike.total

    def resource(self) -> CaseReason:
        count, resource = self.alike.exactly(self.value), self.log.resource[self.event]
        usual = f"Of {self.total:,} times with a resource recorded, {few(count, self.total)} had {resource}"
        text = sentences(f"{self.name} by {resource}", usual)
        return self._reason("resource", f"{self.name} by an unusual resource", text, count)

    def result(self) -> CaseReason:
        count = self.alike.exactly(self.value)
        usual = f"Of its {self.total:,} text results, {few(count, self.total)} said that"
        text = sentences(f"{self.name} was “{self.log.result[self.event]}”", usual)
        return self._reason("result", f"{self.name} with an unusual result", text, count)

    def number(self) -> CaseReason:
        bound, result = self._usual_limit(), self.log.result[self.event]
        limit, count = np.format_float_positional(np.float32(bound), trim="-"), self._keeping(bound)
        limit = f"{'at most' if self.high else 'above'} {limit} {read_measurement(result).unit}".rstrip()
        text = sentences(f"{self.name} was {result}", f"Of {self.total:,} results, {count:,} were {limit}")
        title = f"{self.name} unusually {'high' if self.high else 'low'}"
        return self._reason("result", title, text, count, "", bound)

    def duration(self) -> CaseReason:
        took = durations(self.log).at(self.event)
        bound, count = self._usual_time(in_days=isinstance(took, WholeDays))
        limit = f"{'at most' if self.high else 'more than'} {duration(type(took)(bound * SECOND))}"
        text = sentences(
            f"{self.name} took {duration(took)}", f"Of {self.total:,} times, {count:,} took {limit}"
        )
        title = f"{self.name} unusually {'long' if self.high else 'short'}"
        return self._reason("duration", title, text, count, "", bound)

    def elapsed(self) -> CaseReason:
        bound, count = self._usual_time()
        elapsed = self._since(self.log.offsets[self.log.case_of_event[self.event]])
        at_start = "on the first day" if isinstance(elapsed, WholeDays) else "at the very start"
        fact = f"first came {duration(elapsed)} into the case" if elapsed else f"came {at_start}"
        if self.high:
            limit = f"within {duration(bound * SECOND)}" if bound else at_start
        else:
            limit = f"only after {duration(bound * SECOND)}" if bound else "only later"
        text = sentences(
            f"{self.name} {fact}", f"Of {self.total:,} patients with it, {count:,} had it {limit}"
        )
        return self._reason(*self._late_or_early(), text, count, "", bound)

    def wait(self) -> CaseReason:
        (bound, count), other = self._usual_time(), self.counted_after
        limit = f"{'at most' if self.high else 'more than'} {duration(bound * SECOND)}"
        waits = f"waits for it straight after {other or 'any step'}"
        text = sentences(self._waited(), f"Of {self.total:,} {waits}, {count:,} were {limit}")
        return self._reason(*self._late_or_early(), text, count, other, bound)

    def apart(self) -> CaseReason:
        count, other = self.total - self.alike.exactly(self.value), self.counted_after
        in_days = isinstance(self._since(self.event - 1), WholeDays)
        together = "on the same day" if in_days else "at the same time"
        times = f"{self.total:,} times that it was listed next after {other or 'another step'}"
        text = sentences(f"{self._waited()}, instead of {together}", f"Of {times}, {count:,} were {together}")
        title = f"{self.name} apart from {other}" if other else f"{self.name} on its own"
        return self._reason("late", title, text, count, other)

    def _reason(
        self, kind: Kind, title: str, text: str, count: int, other: str = "", bound: float | None = None
    ) -> CaseReason:
        place = self.event - int(self.log.offsets[self.log.case_of_event[self.event]])
        events = (place, place - 1) if self.basis in ("wait", "apart") else (place,)
        direction = DIRECTIONS[self.basis][bool(self.high)] if self.basis in DIRECTIONS else ""
        return CaseReason(
            kind,
            self.name,
            events,
            title,
            text,
            self.basis,
            count,
            self.total,
            other,
            bound,
            direction=direction,
        )

    def _late_or_early(self) -> tuple[Kind, str]:
        return ("late", f"{self.name} late") if self.high else ("early", f"{self.name} early")

    def _waited(self) -> str:
        return (
            f"{self.name} {duration(self._since(self.event - 1))} after {self.log.activity[self.event - 1]}"
        )

    def _since(self, earlier: int) -> int:
        return between_starts(self.log, np.array([earlier]), np.array([self.event])).at(0)

    def _usual_limit(self) -> float:
        """Return a limit between the value and most others."""
        alike, value = self.alike, self.value
        if self.high:
            return next((limit for limit in map(alike.quantile, (USUAL, 0.75, 0.5)) if limit < value), value)
        # Many may share a limit itself, as with a fixed interval. Then a lower one says more.
        limits = (max(alike.quantile(share), value) for share in (1 - USUAL, 0.05, 0.02))
        return next((limit for limit in limits if alike.at_most(limit) <= self.total / 4), value)

    def _usual_time(self, in_days: bool = False) -> tuple[float, int]:
        """Return a limit in seconds that `duration` words exactly, and how many keep it."""
        limit = self._usual_limit() * SECOND
        unit = DAY if in_days else SECOND if limit < MINUTE else MINUTE if limit < DAY else HOUR
        # Away from the value, which so stays beyond the limit.
        rounded = (math.floor if self.high else math.ceil)(limit / unit) * unit / SECOND
        return rounded, self._keeping(rounded)

    def _keeping(self, limit: float) -> int:
        """Count those on the other side of a limit from the value."""
        return self.alike.at_most(limit) if self.high else self.total - self.alike.at_most(limit)


def detail_reason(
    value_counts: ValueCounts, log: EventLog, evidence: LogEvidence, event: int, number: int
) -> CaseReason:
    return getattr(_DetailExplainer(value_counts, log, evidence, event, number), DETAILS[number])()
