"""Reasons about an event's timing, duration, result or resource."""

import numpy as np

from mining.engines.anomaly.context.details import MIN_AFTER_SAME, groups_of
from mining.engines.anomaly.context.encoding import DETAILS
from mining.engines.anomaly.context.evidence import LogEvidence
from mining.engines.anomaly.context.value_counts import ValueCounts
from mining.engines.anomaly.reasons import CaseReason, Kind, few_of, of
from mining.engines.logs.elapsed_times import between_starts, durations
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.measurements import read_measurement
from mining.engines.time_units import SECOND
from mining.engines.words import WholeDays, duration

USUAL = 0.9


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
        count = self.alike.exactly(self.value)
        text = f"{self.name} by {self.log.resource[self.event]}, who did it {few_of(count, self.total)} times"
        return self._reason("resource", f"{self.name} by an unusual resource", text, count)

    def result(self) -> CaseReason:
        count = self.alike.exactly(self.value)
        text = f"{self.name} was “{self.log.result[self.event]}”, as were {few_of(count, self.total)} results"
        return self._reason("result", f"{self.name} with an unusual result", text, count)

    def number(self) -> CaseReason:
        bound, count = self._usual_limit()
        limit = np.format_float_positional(np.float32(bound), trim="-")
        usual = f"{of(count, self.total)} results were {'at most' if self.high else 'above'} {limit}"
        usual = f"{usual} {read_measurement(self.log.result[self.event]).unit}".rstrip()
        title = f"{self.name} unusually {'high' if self.high else 'low'}"
        return self._reason(
            "result", title, f"{self.name} was {self.log.result[self.event]}; {usual}", count, "", bound
        )

    def duration(self) -> CaseReason:
        (bound, count), took = self._usual_limit(), durations(self.log).at(self.event)
        usual = f"{'at most' if self.high else 'more than'} {duration(type(took)(bound * SECOND))}"
        fact = f"{self.name} took {duration(took)}"
        title = f"{self.name} unusually {'long' if self.high else 'short'}"
        return self._reason(
            "duration", title, f"{fact}; {of(count, self.total)} times it took {usual}", count, "", bound
        )

    def elapsed(self) -> CaseReason:
        bound, count = self._usual_limit()
        elapsed = self._since(self.log.offsets[self.log.case_of_event[self.event]])
        at_start = "on the first day" if isinstance(elapsed, WholeDays) else "at the very start"
        fact = f"first {duration(elapsed)} into the case" if elapsed else at_start
        if self.high:
            usual = f"within {duration(bound * SECOND)}" if bound else at_start
        else:
            usual = f"only after {duration(bound * SECOND)}" if bound else "later"
        text = f"{self.name} {fact}; {of(count, self.total)} patients with it had it {usual}"
        return self._reason(*self._late_or_early(), text, count, "", bound)

    def wait(self) -> CaseReason:
        (bound, count), other = self._usual_limit(), self.counted_after
        usual = f"{'at most' if self.high else 'more than'} {duration(bound * SECOND)}"
        waits = "such waits" if other else "waits for it"
        text = f"{self._waited()}; {of(count, self.total)} {waits} were {usual}"
        return self._reason(*self._late_or_early(), text, count, other, bound)

    def apart(self) -> CaseReason:
        count, other = self.total - self.alike.exactly(self.value), self.counted_after
        usual = "when it was next, the two came together" if other else "it came with the event before"
        if isinstance(self._since(self.event - 1), WholeDays):
            usual = (
                "when it was next, it came on the same day"
                if other
                else "it came on the day of the event before"
            )
        title = f"{self.name} apart from {other}" if other else f"{self.name} on its own"
        return self._reason(
            "late", title, f"{self._waited()}; {usual} {of(count, self.total)} times", count, other
        )

    def _reason(
        self, kind: Kind, title: str, text: str, count: int, other: str = "", bound: float | None = None
    ) -> CaseReason:
        place = self.event - int(self.log.offsets[self.log.case_of_event[self.event]])
        events = (place, place - 1) if self.basis in ("wait", "apart") else (place,)
        return CaseReason(kind, self.name, events, title, text, self.basis, count, self.total, other, bound)

    def _late_or_early(self) -> tuple[Kind, str]:
        return ("late", f"{self.name} late") if self.high else ("early", f"{self.name} early")

    def _waited(self) -> str:
        return (
            f"{self.name} {duration(self._since(self.event - 1))} after {self.log.activity[self.event - 1]}"
        )

    def _since(self, earlier: int) -> int:
        return between_starts(self.log, np.array([earlier]), np.array([self.event])).at(0)

    def _usual_limit(self) -> tuple[float, int]:
        """Return a limit between the value and most others, and how many lie on the other side of it."""
        alike, value = self.alike, self.value
        if self.high:
            limit = next((limit for limit in map(alike.quantile, (USUAL, 0.75, 0.5)) if limit < value), value)
            return limit, alike.at_most(limit)
        # Many may share a limit itself, as with a fixed interval. Then a lower one says more.
        limits = (max(alike.quantile(share), value) for share in (1 - USUAL, 0.05, 0.02))
        limit = next((limit for limit in limits if alike.at_most(limit) <= self.total / 4), value)
        return limit, self.total - alike.at_most(limit)


def detail_reason(
    value_counts: ValueCounts, log: EventLog, evidence: LogEvidence, event: int, number: int
) -> CaseReason:
    return getattr(_DetailExplainer(value_counts, log, evidence, event, number), DETAILS[number])()
