"""A run's report, as a page and as a file."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm
from mining.engines.stats.disclosure import Disclosure
from mining.studies.lookups import results_or_404
from mining.studies.report.frame import report_context, report_file
from mining.studies.services.kinds import STUDY_KINDS


class ReportForm(FilterForm):
    small = forms.IntegerField(label="Hide counts up to", min_value=1, max_value=1000, required=False)


@member_view(Permission.SEE_RESULTS, shows="A study's report")
def report(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, *STUDY_KINDS)
    disclosure = Disclosure(ReportForm(request).value("small") or Disclosure.limit)
    if "download" in request.GET:
        return report_file(found, disclosure)
    return render(request, "report/page.html", report_context(found, disclosure))
