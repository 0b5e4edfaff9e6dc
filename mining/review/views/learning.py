"""How verdicts have reordered the queue, and the switch that sets it aside."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.review.services import learning
from mining.studies.lookups import results_or_404


@member_view(Permission.REVIEW)
@require_POST
def switch(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    learns = "off" not in request.POST
    learning.switch(actor=member, run=results_or_404(member, run, "anomaly"), learns=learns)
    order = "follows the verdicts" if learns else "is in the study’s own order"
    messages.success(request, f"The queue {order} again.")
    return redirect("review:overview", member.hospital_id, run)
