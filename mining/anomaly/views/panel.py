"""One case, explained. Any page can show it by including anomaly/case_panel.html."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from careweb.accounts.models import Member
from mining.anomaly.charts.explained import explained_timeline
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import comparison, similar
from mining.cases.services import cases
from mining.cases.services.attributes import arranged
from mining.cases.services.cases import ShownEvent
from mining.cases.services.recorded import recorded_trace
from mining.cases.trends import Trends, result_trends
from mining.cases.views.chart import chart_context
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.positions import position_of
from mining.datasets.services.logs.storage import events_of
from mining.engines.anomaly.priority.recording import title_of
from mining.models.anomaly import CaseScore, Reason
from mining.models.datasets import Trace
from mining.models.studies import Run

MAX_ERRORS = 3
# A name may hold a full stop, so this looks for how the second sentence begins. Older runs have a semicolon.
_BEFORE_USUAL = re.compile(r"(?<=\.) (?=(?:Of|Only|None|In|For|It) |[\d,]+ of )|(?<=;) (?!.*\.$)")


class ToldReason(NamedTuple):
    fact: str
    usual: str
    similar: str


def case_panel(
    member: Member, run: Run, score: CaseScore, *, is_brief: bool = False, miss: str = ""
) -> dict[str, object]:
    """Return the context of that template. A brief one, for review, leaves out what the reasons replace.

    For a case that was sent as an indicator's `miss`, the charts show that in place of the study's reasons.
    """
    results, log = AnomalyResults(run), run.study.dataset
    events = cases.shown_events(member, events_of(score.trace, run.version.vocabulary), run.version)
    reasons = list(score.reasons.all())
    beside = None if is_brief and results.by_context else comparison.with_nearest_normal(member, run, score)
    unmatched = beside.differing if beside and not results.by_context else ()
    conditions = [condition for reason in reasons for condition in similar.shown(member, log, reason)]
    named = {it.activity for it in reasons} | {it.name for it in conditions if it.about == "result"}
    context: dict[str, object] = {
        "is_brief": is_brief,
        "run": run,
        "score": score,
        "trace": score.trace,
        "events": events,
        "marked": {index for reason in reasons if reason.kind != "missing" for index in reason.events},
        "about": arranged(
            cases.shown_attributes(member, log, score.trace),
            [it.name for it in conditions if it.about == "attribute"],
            results.attributes_used() if results.has_priority else None,
        ),
        "reasons": reasons,
        "told": [_told(reason, similar.in_words(member, log, reason)) for reason in reasons],
        "errors": _recording_errors(results, position_of(run.version, score.trace))
        if results.has_priority
        else [],
        "activities": {it.activity for it in events} | {it.activity for it in reasons},
        "comparison": beside,
        "timeline": explained_timeline(events, reasons, unmatched, results.usual_times()),
        "trends": _trends(member, run, score.trace, events, reasons, named),
    }
    return context | _charts_of_miss(member, run, score.trace, miss) if miss else context


def _charts_of_miss(member: Member, run: Run, trace: Trace, miss: str) -> dict[str, object]:
    """Draw the recorded events, since a study's groups of activities may hide those of the miss."""
    recorded = recorded_trace(run.version, trace)
    version, trace = (run.version.whole, recorded) if recorded else (run.version, trace)
    events, attributes = (
        cases.shown_trace(member, version, trace),
        cases.shown_attributes(member, run.study.dataset, trace),
    )
    charts = chart_context(version, trace, events, attributes, miss)
    return {"timeline": charts["timeline"], "trends": charts["trends"], "marked": ()}


def _told(reason: Reason, who: str) -> ToldReason:
    fact, *usual = _BEFORE_USUAL.split(reason.text, maxsplit=1)
    return ToldReason(fact, "".join(usual), who)


def _recording_errors(results: AnomalyResults, position: int) -> list[str]:
    errors, names = results.recording_errors()
    found = Counter(
        title_of(errors.cause[row], names[errors.activity[row]], names[errors.other[row]])
        for row in np.flatnonzero(errors.case == position)
    )
    told = [title + f" ({count} times)" * (count > 1) for title, count in found.most_common(MAX_ERRORS)]
    return told + [f"and {len(found) - MAX_ERRORS} more"] * (len(found) > MAX_ERRORS)


def _trends(
    member: Member,
    run: Run,
    trace: Trace,
    events: Sequence[ShownEvent],
    reasons: Sequence[Reason],
    named: Collection[str],
) -> Trends | None:
    """Draw the recorded results, since a group of activities keeps at most one test's."""
    ranges, marked = settings_of(run.version).ranges, {index for it in reasons for index in it.events}
    named, shift = {*named, *(events[index].activity for index in marked)}, 0
    moments = [(events[it.events[0]].elapsed, str(it.place)) for it in reasons if it.events]
    if run.is_grouped and (recorded := recorded_trace(run.version, trace)):
        events, marked = cases.shown_trace(member, run.version.whole, recorded), set()
        # A cohort may have left out the first events.
        shift = (trace.started_at - recorded.started_at) // timedelta(microseconds=1)
    return result_trends(events, ranges, named, marked, [(at + shift, label) for at, label in moments])
