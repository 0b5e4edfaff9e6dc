"""The similarity methods over θ and k, with their agreement where there are labels."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.charts import scores as charts
from mining.anomaly.lookups import similarity_run_or_404
from mining.anomaly.results import AnomalyResults
from mining.labels.charts import equal_counts_chart, paper_figures
from mining.labels.services import evaluation
from mining.labels.views.accuracy import labels_context


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's sweeps")
def sweeps(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = similarity_run_or_404(member, run)
    results = AnomalyResults(found)
    k = next((k for k in results.summary.ks if str(k) == request.GET.get("k")), results.parameters.k)
    context, everything = labels_context(request, member, found)
    if everything and not (labelled := evaluation.held_out(everything)).is_one_sided:
        context["agreement"] = [equal_counts_chart(labelled), *paper_figures(labelled, k)]
        context["caveats"] = list(labelled.caveats)
    context |= {
        "k": k,
        "flagged_by": charts.flagged_at_theta(found, k),
        "by_theta": charts.theta_sweep_chart(found, k),
        "by_k": [charts.k_sweep_chart(found), charts.cluster_sweep_chart(found)],
    }
    return render(request, "labels/sweeps.html", context)
