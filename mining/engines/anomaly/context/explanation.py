"""Picks a case's largest surprises, one for each cause, and has them put in words."""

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
LONG_WAIT = 2.0


def explain(model: Model, evidence: Evidence, *, ongoing: bool = False) -> list[list[Reason]]:
    """For each case, from one to three reasons, the strongest first."""
    courses, log = evidence.courses, evidence.courses.log
    answer = model.answers.of_activity[courses.activity]
    at_gaps = model.ceiling.over(evidence.flow.evidence)
    details = list(evidence.details)
    at_events = _by_event(evidence)

    def of_case(case: int) -> list[Reason]:
        begin, end = log.offsets[case : case + 2].tolist()
        gaps = slice(begin + case, end + case + 1)
        whole = evidence.flow
        flow = Flow(at_gaps[gaps].copy(), whole.extra[begin:end], whole.lacking[gaps], whole.lacked[gaps])
        untold, story = at_events[:, begin:end], None
        reasons: list[Reason] = []
        for _ in range(MOST_TRIED):
            gap, (detail, event) = int(flow.evidence.argmax()), divmod(int(untold.argmax()), end - begin)
            surprise = float(max(flow.evidence[gap], untold[detail, event]))
            if reasons and surprise < max(NOTABLE, reasons[0].surprise - MOST_BEHIND):
                break
            if flow.evidence[gap] >= untold[detail, event]:
                story = story or Story(model, log, case, courses.activity, answer)
                reason = story.reason_at(gap, flow, ongoing)
                flow.evidence[max(gap - 2, 0) : gap + 3] = -np.inf
            else:
                name = details[detail]
                row = int(np.searchsorted(evidence.details[name].event, begin + event))
                reason = detail_reason(courses, name, evidence.details[name], row, model.tallies[name])
                untold[detail, event] = -np.inf
            if not any(_same_cause(reason, told) for told in reasons):
                reasons.append(replace(reason, surprise=round(surprise, 3)))
            if len(reasons) == MOST_REASONS:
                break
        return reasons

    return [of_case(case) for case in range(log.case_count)]


def _by_event(evidence: Evidence) -> Floats:
    """[detail, event]. All that follows a long wait is late because of it, so the wait gets the blame."""
    log = evidence.courses.log
    table = np.full((len(evidence.details), log.event_count), -np.inf)
    for row, judged in zip(table, evidence.details.values(), strict=True):
        row[judged.event] = judged.evidence
    wait, elapsed = (table[list(evidence.details).index(name)] for name in ("wait", "elapsed"))
    waits, firsts = evidence.details["wait"], evidence.details["elapsed"]
    long_waits, late = waits.event[waits.high & (waits.evidence > LONG_WAIT)], firsts.event[firsts.high]
    cause = np.append(-1, long_waits)[np.searchsorted(long_waits, late, side="right")]
    caused = cause >= log.offsets[log.case_of_event[late]]
    np.logaddexp.at(wait, cause[caused], elapsed[late[caused]])
    elapsed[late[caused]] = -np.inf
    return table


def _same_cause(one: Reason, other: Reason) -> bool:
    """One event in the wrong place is also early or late, and is told once."""
    own_matter = {"result", "resource", "duration"} & {one.kind, other.kind}
    same_event = one.activity == other.activity and one.events[0] == other.events[0]
    return one.key == other.key or (same_event and not own_matter)
