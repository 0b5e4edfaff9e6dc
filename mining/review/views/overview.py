"""Where a run's review stands."""

from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.models.anomaly import Reason
from mining.models.review import Assignment
from mining.review.forms import AssignNextForm, QueueFilter
from mining.review.services import assigning, carrying, notes, under_review, verdicts
from mining.review.services.queue import STATES, Queue, review_queue
from mining.studies.lookups import results_or_404


@member_view(Permission.SEE_RESULTS, shows="The review of an anomaly study")
def overview(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    run_queue = Queue(found, member)
    filters = QueueFilter(request, member, run_queue)
    standing = verdicts.standing_in(found)
    scores = review_queue(
        member, run_queue, filters.value("state") or "all", filters.value("search"), filters.chosen_rule()
    )
    page = filters.page_of(
        scores.select_related("trace__case")
        .defer("trace__events", "trace__attributes")
        .prefetch_related(
            Prefetch("reasons", Reason.objects.filter(place=1)),
            Prefetch("trace__case__verdicts", standing.select_related("reviewer")),
            Prefetch("trace__case__drafts", notes.drafts()),
            Prefetch(
                "trace__case__assignment",
                Assignment.objects.filter(until=None).select_related("reviewer__user"),
            ),
        )
    )
    context = {
        "run": found,
        "under_review": under_review.in_place_of(member, found),
        "queue": run_queue,
        "filters": filters,
        "page": page,
        "rows": [(score, run_queue.rules_met(score.rank)) for score in page],
        "harmless": {rank for rank, its in run_queue.states.items() if its == "harmless"},
        "waiting": run_queue.count_waiting(),
        "absent": carrying.count_absent(found),
        "counts": {STATES[its]: count for its, count in run_queue.counts().items()},
        "acceptances": found.study.dataset.acceptances.select_related("accepted_by").order_by("pk"),
        "assign_form": AssignNextForm(None, member),
    }
    return render(request, "review/overview.html", context)


@member_view(Permission.SEE_RESULTS)
@require_POST
def send(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    if "withdraw" in request.POST:
        under_review.withdraw(actor=member, run=found)
        messages.success(request, "This study is not under review any more.")
    else:
        under_review.send(actor=member, run=found)
        messages.success(request, "This study’s flagged cases are now on physicians’ home pages.")
    return redirect("review:overview", member.hospital_id, run)


@member_view(Permission.ASSIGN_REVIEWS)
@require_POST
def assign_next(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found, values = results_or_404(member, run, "anomaly"), values_of(AssignNextForm(request.POST, member))
    count = assigning.assign_next(actor=member, run=found, **values)
    messages.success(request, f"Cases assigned to {values['reviewer'].user}: {count}.")
    return redirect("review:overview", member.hospital_id, run)


@member_view(Permission.REVIEW)
@require_POST
def revoke(request: HttpRequest, member: Member, run: int, acceptance: int) -> HttpResponse:
    dataset = results_or_404(member, run, "anomaly").study.dataset
    verdicts.revoke(actor=member, acceptance=get_object_or_404(dataset.acceptances, pk=acceptance))
    messages.success(request, "That is no longer accepted as harmless. Its cases are back in the queue.")
    return redirect("review:overview", member.hospital_id, run)
