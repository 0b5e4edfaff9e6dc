"""What the paper's method shows beyond a ranking."""

from itertools import groupby

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import PAGE_SIZE, FilterForm
from mining.anomaly.charts import scores as charts
from mining.anomaly.lookups import similarity_run_or_404
from mining.datasets.services.logs.storage import events_of
from mining.models.datasets import Trace, Vocabulary

MAX_STEPS = 14


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's clusters")
def clusters(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = similarity_run_or_404(member, run)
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


def _course(trace: Trace, vocabulary: Vocabulary) -> list[str]:
    """Abridge a case's activities: repeats are counted, and the middle of a long case is left out."""
    runs = groupby(event.activity for event in events_of(trace, vocabulary))
    steps = [name if (count := len(list(same))) == 1 else f"{name} ×{count}" for name, same in runs]
    if len(steps) > MAX_STEPS + 1:
        steps[MAX_STEPS - 3 : -3] = [f"… {len(steps) - MAX_STEPS:,} more …"]
    return steps
