"""What the paper's method shows beyond a ranking."""

from itertools import groupby

from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import PAGE_SIZE, FilterForm
from mining.charts import anomaly as charts
from mining.charts.accuracy import equal_counts_chart, paper_figures
from mining.models.datasets import Trace, Vocabulary
from mining.models.studies import Run
from mining.services.logs.storage import events_of
from mining.services.truth import evaluation
from mining.views.lookups import results_or_404
from mining.views.truth.accuracy import labels_context

MOST_STEPS = 14


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's clusters")
def clusters(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = _with_similarity(member, run)
    filters = FilterForm(request)
    by_size = found.clusters.order_by("number")
    page = filters.page_of(by_size.select_related("typical__case"))
    flagged = found.scores.filter(rank__lte=found.threshold.flagged, cluster__in=[row.number for row in page])
    flagged_in = dict(flagged.values_list("cluster").annotate(Count("pk")))
    vocabulary = found.version.vocabulary
    context = {
        "run": found,
        "filters": filters,
        "page": page,
        "rows": [(row, flagged_in.get(row.number, 0), _course(row.typical, vocabulary)) for row in page],
        "sizes": charts.cluster_sizes_chart(
            list(by_size.values_list("size", flat=True)[:PAGE_SIZE]), page.paginator.count
        ),
    }
    return render(request, "anomaly/clusters.html", context)


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's sweeps")
def sweeps(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = _with_similarity(member, run)
    k = next((k for k in found.results["ks"] if str(k) == request.GET.get("k")), found.parameters["k"])
    context, everything = labels_context(request, member, found)
    if everything and not (labelled := evaluation.for_measuring(everything)).is_one_sided:
        context["agreement"] = [equal_counts_chart(labelled), *paper_figures(labelled, k)]
        context["caveats"] = list(labelled.caveats)
    context |= {
        "k": k,
        "flagged_by": charts.flagged_at_theta(found, k),
        "by_theta": charts.theta_sweep_chart(found, k),
        "by_k": [charts.k_sweep_chart(found), charts.cluster_sweep_chart(found)],
    }
    return render(request, "anomaly/sweeps.html", context)


def _with_similarity(member: Member, run: int) -> Run:
    found = results_or_404(member, run, "anomaly")
    if "ks" not in found.results:
        raise Http404
    return found


def _course(trace: Trace, vocabulary: Vocabulary) -> list[str]:
    """A case's activities in short: repeats are counted, and the middle of a long one is left out."""
    runs = groupby(event.activity for event in events_of(trace, vocabulary))
    steps = [name if (count := len(list(same))) == 1 else f"{name} ×{count}" for name, same in runs]
    if len(steps) > MOST_STEPS + 1:
        steps[MOST_STEPS - 3 : -3] = [f"… {len(steps) - MOST_STEPS:,} more …"]
    return steps
