from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm, values_of
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import picks
from mining.engines.stats.accuracy import CELLS
from mining.labels import charts
from mining.labels.forms import CountForm
from mining.labels.services import evaluation
from mining.labels.services.evaluation import Evaluation
from mining.models.studies import Run
from mining.studies.lookups import results_or_404


@member_view(Permission.SEE_RESULTS, shows="An anomaly study's accuracy")
def accuracy(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    context, everything = labels_context(request, member, found)
    context["labellers"] = [it.user.name for it in member.hospital.members_who_can(Permission.ANNOTATE)]
    if everything:
        context["labelled"] = labelled = evaluation.held_out(everything)
        context["curves"] = charts.curves_chart(labelled.curves) if labelled.curves else None
        if member.can(Permission.RUN_STUDIES):
            context |= _picking(everything.half(picking=True))
    return render(request, "labels/accuracy.html", context)


@member_view(Permission.SEE_RESULTS, shows="Cases by flag and label")
def cell(request: HttpRequest, member: Member, run: int, cell: str) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    if cell not in CELLS:
        raise Http404
    context, everything = labels_context(request, member, found)
    ranks: list[int] = []
    if everything:
        labelled = evaluation.held_out(everything)
        ranks = sorted(labelled.rank[labelled.cells == CELLS.index(cell)].tolist())
    filters = FilterForm(request)
    page = filters.page_of(ranks)
    scores = found.scores.filter(rank__in=page.object_list).select_related("trace__case").order_by("rank")
    context |= {"title": evaluation.CELL_TITLES[cell], "filters": filters, "page": page, "scores": scores}
    return render(request, "labels/cell.html", context)


@member_view(Permission.RUN_STUDIES)
@require_POST
def apply_threshold(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    count = values_of(CountForm(request.POST))["count"]
    label_set = evaluation.evaluate_by_key(member, found, request.GET.get("labels")).label_set
    picks.apply_threshold(actor=member, run=found, count=count, label_set=label_set.key)
    messages.success(request, "The threshold is applied.")
    return redirect(reverse("labels:accuracy", args=[member.hospital_id, run], query=request.GET))


def labels_context(
    request: HttpRequest, member: Member, run: Run
) -> tuple[dict[str, object], Evaluation | None]:
    """Return the context of labels/label_sets.html, and the evaluation by the URL's set or the best."""
    sets = evaluation.label_sets(member, run.study.dataset)
    named = [it for it in sets if it.key == request.GET.get("labels")]
    labelled = evaluation.evaluate_best(run, named or sets) if sets else None
    return {"run": run, "label_sets": sets, "label_set": labelled and labelled.label_set}, labelled


def _picking(half: Evaluation) -> dict[str, object]:
    if not (curve := half.curves.get(AnomalyResults(half.run).ranked_by)):
        return {}
    flagged = half.flagged_at(curve.score)
    return {"picking": charts.picking_chart(curve, flagged), "best_count": flagged[curve.f1.argmax()]}
