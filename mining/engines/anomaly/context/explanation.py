"""The choice of a case's reasons: its largest surprises, one for each cause."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mining.engines.anomaly.context.detail_reasons import detail_reason
from mining.engines.anomaly.context.encoding import ELAPSED, WAIT, Floats
from mining.engines.anomaly.context.evidence import LogEvidence
from mining.engines.anomaly.context.flow import FlowEvidence
from mining.engines.anomaly.context.flow_reasons import FlowExplainer
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.reasons import MAX_REASONS, CaseReason
from mining.engines.logs.date_only import unplaced_events
from mining.engines.logs.elapsed_times import since_first
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.usual_order import in_usual_order

MAX_TRIED = 8
# Past the first, a reason needs this much evidence, and no more than this much less than the first.
NOTABLE, MAX_BEHIND = 3.0, 4.5
MIN_SURPRISE = LONG_WAIT = 2.0
# An odd wait is often the mere effect of a step that is skipped, repeated or swapped. The cause is told.
TIMING, CAUSES = {"early", "late"}, {"order", "missing", "repeated"}


def explain(
    model: Model, log: EventLog, evidence: LogEvidence, *, ongoing: bool = False
) -> list[list[CaseReason]]:
    """Return one to three reasons for each case, the strongest first. The evidence is that of `log`.

    Of an ongoing case, only what will stay true is told.
    """
    encoded, (log, order) = evidence.encoded, in_usual_order(log, model.names.usual_pairs)
    elapsed, unplaced = since_first(log), unplaced_events(log)
    event_class = model.classes.of_activity[encoded.activity]
    at_gaps = model.cap.apply(evidence.flow.evidence)
    at_events = _by_event(evidence)

    def findings(case: int) -> Iterator[tuple[CaseReason, bool]]:
        """Yield ever weaker reasons, each with whether its counts are convincing."""
        begin, end = log.offsets[case : case + 2].tolist()
        gaps, whole = slice(begin + case, end + case + 1), evidence.flow
        flow = FlowEvidence(
            at_gaps[gaps], whole.extra[begin:end], whole.missing[gaps], whole.missing_class[gaps]
        )
        remaining, explainer = at_events[begin:end].T, None
        for tried in range(MAX_TRIED):
            gap, (detail, event) = int(flow.evidence.argmax()), divmod(int(remaining.argmax()), end - begin)
            surprise = float(max(flow.evidence[gap], remaining[detail, event]))
            if tried and surprise < MIN_SURPRISE:
                return
            if flow.evidence[gap] >= remaining[detail, event]:
                explainer = explainer or FlowExplainer(
                    model, log, case, encoded.activity, event_class, elapsed, unplaced
                )
                reason, convincing = explainer.reason_at(gap, flow, ongoing)
                flow.evidence[max(gap - 2, 0) : gap + 3] = -np.inf
            else:
                reason = detail_reason(model.value_counts, log, evidence, begin + event, detail)
                remaining[detail, event], convincing = -np.inf, True
            places = tuple(int(order[begin + place]) - begin for place in reason.events)
            yield replace(reason, events=places, surprise=round(surprise, 3)), convincing

    return [_one_a_cause(findings(case)) for case in range(log.case_count)]


def _one_a_cause(findings: Iterator[tuple[CaseReason, bool]]) -> list[CaseReason]:
    reasons = [next(findings)[0]]
    for new in (reason for reason, convincing in findings if convincing):
        same = next((place for place, kept in enumerate(reasons) if _same_cause(new, kept)), None)
        if same is None:
            if new.surprise >= max(NOTABLE, reasons[0].surprise - MAX_BEHIND):
                reasons.append(new)
        elif reasons[same].kind in TIMING and new.kind in CAUSES and all(new.key != it.key for it in reasons):
            reasons[same] = replace(new, surprise=reasons[same].surprise)
    return reasons[:MAX_REASONS]


def _by_event(evidence: LogEvidence) -> Floats:
    """Return the evidence by [event, detail]. What is late after a long wait is put down to the wait."""
    encoded, table, high = evidence.encoded, evidence.details.evidence, evidence.details.high
    table[table <= 0] = -np.inf
    wait, elapsed = table[:, WAIT], table[:, ELAPSED]
    long_waits, late = np.flatnonzero(high[:, WAIT] & (wait > LONG_WAIT)), np.flatnonzero(high[:, ELAPSED])
    cause = np.append(-1, long_waits)[np.searchsorted(long_waits, late, side="right")]
    caused = cause >= encoded.offsets[encoded.case_of_event[late]]
    np.logaddexp.at(wait, cause[caused], elapsed[late[caused]])
    elapsed[late[caused]] = -np.inf
    return table


def _same_cause(new: CaseReason, kept: CaseReason) -> bool:
    """Return whether two reasons have one cause.

    One event in the wrong place is also early or late, and one delay makes many things late.
    """
    if new.key == kept.key or (new.basis == "elapsed" and new.kind == kept.kind):
        return True
    is_independent = {"result", "resource", "duration"} & {new.kind, kept.kind}
    both_missing = new.kind == kept.kind == "missing" and new.activity != kept.activity
    return not (is_independent or both_missing) and (
        new.events[0] in kept.events or kept.events[0] in new.events[:2]
    )
