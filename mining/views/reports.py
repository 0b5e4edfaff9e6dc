from pathlib import Path

from django import forms
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm, download
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.reports.report import sections_of
from mining.services.kinds import STUDY_KINDS
from mining.views.lookups import results_or_404


class ReportForm(FilterForm):
    small = forms.IntegerField(label="Hide counts up to", min_value=1, max_value=1000, required=False)


@member_view(Permission.SEE_RESULTS, shows="A study's report")
def report(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, *STUDY_KINDS)
    disclosure = Disclosure(ReportForm(request).value("small") or Disclosure.limit)
    if "download" in request.GET:
        return report_file(found, disclosure)
    return render(request, "report/page.html", _context(found, disclosure))


def report_file(run: Run, disclosure: Disclosure) -> HttpResponse:
    files = {"style": "css/careweb.css", "plotly": "plotly/plotly.min.js", "charts": "js/charts.js"}
    context = _context(run, disclosure) | {name: _asset(file) for name, file in files.items()}
    return download(render_to_string("report/file.html", context), str(run), "html", "text/html")


def _context(run: Run, disclosure: Disclosure) -> dict[str, object]:
    return {"run": run, "limit": disclosure.limit, "sections": sections_of(run, disclosure)}


def _asset(name: str) -> SafeString:
    return SafeString(Path(str(finders.find(name))).read_text("utf-8"))
