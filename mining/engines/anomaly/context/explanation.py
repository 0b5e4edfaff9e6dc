"""Picks a case's largest surprises, one for each cause, and has them put in words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mining.engines.anomaly.context.courses import ELAPSED, WAIT, Floats
from mining.engines.anomaly.context.detail_reasons import detail_reason
from mining.engines.anomaly.context.evidence import Evidence
from mining.engines.anomaly.context.flow import Flow
from mining.engines.anomaly.context.flow_reasons import Story
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.reasons import Reason
from mining.engines.logs.event_log import EventLog

MOST_REASONS = 3
MOST_TRIED = 8
# Past the first, a reason needs this much evidence, and no more than this much less than the first.
NOTABLE, MOST_BEHIND = 3.0, 4.5
WORTH_A_LOOK = LONG_WAIT = 2.0
# An odd wait is often the mere effect of a step that is skipped, repeated or swapped. The cause is told.
TIMING, CAUSES = {"early", "late"}, {"order", "missing", "repeated"}


def explain(model: Model, log: EventLog, evidence: Evidence, *, ongoing: bool = False) -> list[list[Reason]]:
    """For each case, from one to three reasons, the strongest first. The evidence is that of `log`.

    Of an ongoing case, only what will stay true is told.
    """
    courses = evidence.courses
    answer = model.answers.of_activity[courses.activity]
    at_gaps = model.ceiling.over(evidence.flow.evidence)
    at_events = _by_event(evidence)

    def findings(case: int) -> Iterator[tuple[Reason, bool]]:
        """Ever weaker, each with whether its counts are convincing."""
        begin, end = log.offsets[case : case + 2].tolist()
        gaps, whole = slice(begin + case, end + case + 1), evidence.flow
        flow = Flow(at_gaps[gaps], whole.extra[begin:end], whole.lacking[gaps], whole.lacked[gaps])
        untold, story = at_events[begin:end].T, None
        for tried in range(MOST_TRIED):
            gap, (detail, event) = int(flow.evidence.argmax()), divmod(int(untold.argmax()), end - begin)
            surprise = float(max(flow.evidence[gap], untold[detail, event]))
            if tried and surprise < WORTH_A_LOOK:
                return
            if flow.evidence[gap] >= untold[detail, event]:
                story = story or Story(model, log, case, courses.activity, answer)
                reason, convincing = story.reason_at(gap, flow, ongoing)
                flow.evidence[max(gap - 2, 0) : gap + 3] = -np.inf
            else:
                reason = detail_reason(model.tally, log, evidence, begin + event, detail)
                untold[detail, event], convincing = -np.inf, True
            yield replace(reason, surprise=round(surprise, 3)), convincing

    return [_one_a_cause(findings(case)) for case in range(log.case_count)]


def _one_a_cause(findings: Iterator[tuple[Reason, bool]]) -> list[Reason]:
    reasons = [next(findings)[0]]
    for new in (reason for reason, convincing in findings if convincing):
        same = next((place for place, told in enumerate(reasons) if _same_cause(new, told)), None)
        if same is None:
            if new.surprise >= max(NOTABLE, reasons[0].surprise - MOST_BEHIND):
                reasons.append(new)
        elif reasons[same].kind in TIMING and new.kind in CAUSES and all(new.key != it.key for it in reasons):
            reasons[same] = replace(new, surprise=reasons[same].surprise)
    return reasons[:MOST_REASONS]


def _by_event(evidence: Evidence) -> Floats:
    """[event, detail]. All that follows a long wait is late because of it, so the wait gets the blame."""
    courses, table, high = evidence.courses, evidence.details.evidence, evidence.details.high
    table[table <= 0] = -np.inf
    wait, elapsed = table[:, WAIT], table[:, ELAPSED]
    long_waits, late = np.flatnonzero(high[:, WAIT] & (wait > LONG_WAIT)), np.flatnonzero(high[:, ELAPSED])
    cause = np.append(-1, long_waits)[np.searchsorted(long_waits, late, side="right")]
    caused = cause >= courses.offsets[courses.case_of_event[late]]
    np.logaddexp.at(wait, cause[caused], elapsed[late[caused]])
    elapsed[late[caused]] = -np.inf
    return table


def _same_cause(new: Reason, told: Reason) -> bool:
    """One event in the wrong place is also early or late, and one delay makes many things late."""
    if new.key == told.key or (new.basis == "elapsed" and new.kind == told.kind):
        return True
    own_matter = {"result", "resource", "duration"} & {new.kind, told.kind}
    both_missing = new.kind == told.kind == "missing" and new.activity != told.activity
    return not (own_matter or both_missing) and (
        new.events[0] in told.events or told.events[0] in new.events[:2]
    )
