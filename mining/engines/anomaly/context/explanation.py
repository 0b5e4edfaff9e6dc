"""Picks a case's largest surprises, one for each cause, and has them put in words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mining.engines.anomaly.context.courses import Floats
from mining.engines.anomaly.context.detail_reasons import detail_reason
from mining.engines.anomaly.context.evidence import Evidence
from mining.engines.anomaly.context.flow import Flow
from mining.engines.anomaly.context.flow_reasons import Story
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.reasons import Reason

MOST_REASONS = 3
MOST_TRIED = 8
# Past the first, a reason needs this much evidence, and no more than this much less than the first.
NOTABLE, MOST_BEHIND = 3.0, 4.5
WORTH_A_LOOK = LONG_WAIT = 2.0
# An odd wait is often the mere effect of a step that is skipped, repeated or swapped. The cause is told.
TIMING, CAUSES = {"early", "late"}, {"order", "missing", "repeated"}


def explain(model: Model, evidence: Evidence, *, ongoing: bool = False) -> list[list[Reason]]:
    """For each case, from one to three reasons, the strongest first."""
    courses, log = evidence.courses, evidence.courses.log
    answer = model.answers.of_activity[courses.activity]
    at_gaps = model.ceiling.over(evidence.flow.evidence)
    details = list(evidence.details)
    at_events = _by_event(evidence)

    def findings(case: int) -> Iterator[tuple[Reason, bool]]:
        """Ever weaker, each with whether its counts are convincing."""
        begin, end = log.offsets[case : case + 2].tolist()
        gaps, whole = slice(begin + case, end + case + 1), evidence.flow
        flow = Flow(at_gaps[gaps], whole.extra[begin:end], whole.lacking[gaps], whole.lacked[gaps])
        untold, story = at_events[:, begin:end], None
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
                name = details[detail]
                row = int(np.searchsorted(evidence.details[name].event, begin + event))
                reason = detail_reason(courses, name, evidence.details[name], row, model.tallies[name])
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
    """[detail, event]. All that follows a long wait is late because of it, so the wait gets the blame."""
    log = evidence.courses.log
    table = np.full((len(evidence.details), log.event_count), -np.inf)
    for row, judged in zip(table, evidence.details.values(), strict=True):
        row[judged.event] = np.where(judged.evidence > 0, judged.evidence, -np.inf)
    wait, elapsed = (table[list(evidence.details).index(name)] for name in ("wait", "elapsed"))
    waits, firsts = evidence.details["wait"], evidence.details["elapsed"]
    long_waits, late = waits.event[waits.high & (waits.evidence > LONG_WAIT)], firsts.event[firsts.high]
    cause = np.append(-1, long_waits)[np.searchsorted(long_waits, late, side="right")]
    caused = cause >= log.offsets[log.case_of_event[late]]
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
