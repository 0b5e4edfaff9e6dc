"""The setting that has a log's studies run again when its data change."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.datasets.lookups import log_or_404
from mining.studies.forms import RefreshForm
from mining.studies.services import refreshing


@member_view(Permission.MANAGE_DATA)
@require_POST
def choose(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    chosen = values_of(RefreshForm(request.POST, refreshing.offered(member, log)))["studies"]
    refreshing.choose(actor=member, log=log, keys=chosen)
    messages.success(request, "Saved.")
    return redirect("dataset_settings", member.hospital_id, log.pk)
