"""The flagged cases by reason, and the methods side by side."""

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm, refusals_into
from mining.anomaly.charts.outcomes import adjusted_chart, adjusted_rows, outcome_chart, outcome_rows
from mining.anomaly.forms import OutcomeForm
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import findings, outcomes
from mining.anomaly.services.adjusted_outcomes import adjusted
from mining.datasets.services.logs.columns import load_trace_keys
from mining.studies.lookups import results_or_404


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's cases by reason")
def reasons(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    filters, groups = FilterForm(request), AnomalyResults(found).reason_groups()
    page = filters.page_of(groups)
    examples = findings.main_reasons(found, found.threshold.flagged).filter(
        score__rank__in=[group.first_rank for group in page]
    )
    example_of = {reason.key: reason for reason in examples.select_related("score__trace__case")}
    context = {
        "run": found,
        "filters": filters,
        "page": page,
        "rows": [(group, example_of[group.key], group.cases / groups[0].cases) for group in page],
        "explained": sum(group.cases for group in groups),
    }
    return render(request, "anomaly/reasons.html", context)


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's methods side by side")
def methods(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    each, lengths = findings.by_method(found), AnomalyResults(found).event_counts()
    votes = np.sum([it.flagged for it in each], axis=0)
    voted = np.flatnonzero(votes)
    ranked = voted[np.lexsort((-each[0].score[voted], -votes[voted]))]
    filters = FilterForm(request)
    page = filters.page_of(ranked.tolist())
    position_of = dict(zip(load_trace_keys(found.version)[list(page)].tolist(), page, strict=True))
    scores = found.scores.filter(trace__in=position_of).select_related("trace__case")
    light = scores.defer("neighbours", "trace__events", "trace__attributes").prefetch_related("reasons")
    score_at = {position_of[score.trace_id]: score for score in light}
    context = {
        "run": found,
        "filters": filters,
        "page": page,
        "methods": [
            {
                "label": it.label,
                "flagged": int(it.flagged.sum()),
                "shared": int((it.flagged & each[0].flagged).sum()),
                "alone": int((it.flagged & (votes == 1)).sum()),
                "events": np.median(lengths[it.flagged]) if it.flagged.any() else None,
            }
            for it in each
        ],
        "unanimous": int((votes == len(each)).sum()),
        "usual_events": np.median(lengths),
        "rows": [
            (score_at[case], [(it.rank(case), it.flagged[case]) for it in each])
            for case in page
            if case in score_at
        ],
    }
    return render(request, "anomaly/methods.html", context)


@member_view(Permission.SEE_RESULTS, shows="Outcomes by kind of deviation")
def outcomes_page(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    form = OutcomeForm(request, member, found)
    context: dict[str, object] = {"run": found, "form": form}
    first = next(choice for _, group in outcomes.choices(found) for choice, _ in group)
    choice, criteria = form.value("outcome") or first, form.value("criteria")
    if criteria or choice not in outcomes.BY_CRITERIA:
        with refusals_into(form):
            outcome = outcomes.outcome_of(
                member, found, choice, form.data.get("category", ""), criteria or ()
            )
            contrasts = outcomes.by_deviation(found, outcome)
            context |= {
                "outcome": outcome,
                "rows": outcome_rows(outcome, contrasts),
                "forest": outcome_chart(outcome, contrasts) if contrasts else None,
            }
            if contrasts and (adjustment := adjusted(member, found, outcome)):
                context |= {
                    "adjustment": adjustment,
                    "adjusted_rows": adjusted_rows(adjustment),
                    "adjusted_forest": adjusted_chart(adjustment),
                }
    return render(request, "anomaly/outcomes.html", context)
