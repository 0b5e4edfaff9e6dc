"""One case, explained. Any page can show it by including anomaly/case_panel.html."""

from careweb.accounts.models import Member
from mining.anomaly.charts.explained import explained_timeline
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import comparison
from mining.cases.services import cases
from mining.datasets.services.logs.storage import events_of
from mining.models.anomaly import CaseScore
from mining.models.studies import Run


def case_panel(member: Member, run: Run, score: CaseScore) -> dict[str, object]:
    """Return the context of that template, and of cases/facts.html."""
    events = cases.shown_events(member, events_of(score.trace, run.version.vocabulary), run.version)
    beside, reasons = comparison.with_nearest_normal(member, run, score), list(score.reasons.all())
    unmatched = beside.differing if beside and not AnomalyResults(run).by_context else ()
    return {
        "run": run,
        "score": score,
        "trace": score.trace,
        "attributes": cases.shown_attributes(member, run.study.dataset, score.trace),
        "reasons": reasons,
        "activities": {it.activity for it in events} | {it.activity for it in reasons},
        "comparison": beside,
        "timeline": explained_timeline(events, reasons, unmatched, AnomalyResults(run).usual_times()),
    }
