"""The cases that have one error of recording."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.forms.filters import CaseSearch
from mining.review.lookups import error_group_or_404
from mining.review.services import recording_errors
from mining.studies.lookups import results_or_404


@member_view(Permission.SEE_RESULTS, shows="The cases with an error of recording")
def cases(request: HttpRequest, member: Member, run: int, key: str) -> HttpResponse:
    found, filters = results_or_404(member, run, "anomaly"), CaseSearch(request, member)
    group = error_group_or_404(found, key)
    page = filters.page_of(recording_errors.traces_with(member, found, group, filters.value("search")))
    context = {"dataset": found.study.dataset, "errors_run": found, "group": group}
    return render(request, "recording/cases.html", context | {"filters": filters, "page": page})
