"""The default method's flags and reasons: the context detector's score, and the priority."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context import scoring as context
from mining.engines.anomaly.findings import Findings
from mining.engines.anomaly.flagging import STRONG, highest_unflagged, strongest
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.model import NO_STAKES, Stakes
from mining.engines.anomaly.reasons import CaseReason
from mining.engines.logs.event_log import EventLog
from mining.engines.words import percent

# No new case is flagged below these, however alike the training cases were.
ORDINARY = {"score": 1.5, "priority": 2}


class Review(NamedTuple):
    """What the hospital has said about which cases matter."""

    stakes: Stakes = NO_STAKES
    verdicts: Mapping[int, float] = {}  # By the case's place in the log: one of `labels.LESSONS`.


def explain(
    scored: context.ScoredLog,
    judged: scoring.JudgedLog,
    parameters: AnomalyParameters,
    verdicts: Mapping[int, float],
    *,
    new_log: EventLog | None,
) -> Findings:
    """Flag and explain the cases that were learnt from, or those of `new_log`."""
    if new_log:
        scored = context.apply(scored.model, new_log)
        judged = scoring.apply(judged.model, new_log, scored.score)
    priority = judged.evidence.priorities(judged.evidence.learn(verdicts), varied=not new_log)
    by_priority = parameters.by_priority
    ranked, reference = (
        (priority, judged.model.priorities) if by_priority else (scored.score, scored.model.scores)
    )

    amount = percent(parameters.share_to_flag) if parameters.cases is None else f"{parameters.cases:,}"
    if parameters.flags_strong:
        count, strong = int(strongest(ranked).sum()), int((ranked >= STRONG).sum())
        cut = highest_unflagged(ranked, count)
        rule = f"{'those' if count == strong else f'the first of {strong:,}'} with a strong deviation in care"
    elif new_log and parameters.cases is None:
        # A share of the new cases would flag some of a faultless few, and only some of a faulty many.
        cut = max(
            highest_unflagged(reference, parameters.count_to_flag(len(reference))),
            ORDINARY[parameters.rank_by],
        )
        high = "high in priority" if by_priority else "unusual"
        rule = f"those as {high} as the top {amount} of the training log"
    else:
        cut = highest_unflagged(ranked, parameters.count_to_flag(len(ranked)))
        first = f"{amount} of highest priority" if by_priority else f"most unusual {amount}"
        rule = f"the {first}, leaving out any that tie with the next"

    flagged, texts = ranked > cut, [""] * len(ranked)
    cases = np.flatnonzero(flagged)
    reasons = scoring.reasons(judged, scored, cases) if by_priority else scored.reasons(cases)
    for case, own in zip(cases.tolist(), reasons, strict=True):
        texts[case] = " | ".join(map(_in_full, own))
    return Findings(scored.score, flagged, texts, rule, priority, judged.categories(flagged & by_priority))


def _in_full(reason: CaseReason) -> str:
    similar = "; ".join(condition.text for condition in reason.similar)
    return f"{reason.text} Similar patients: {similar}." if similar else reason.text
