"""A conformance run's ranked deviations, and its patients."""

from collections.abc import Sequence

from django.contrib import messages
from django.db.models import Func, TextField, Value
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm, download
from careweb.paging import Counted
from mining.cases.services import cases
from mining.engines.indicators.pathway_limits import followable
from mining.models.bulk import read_fields
from mining.models.studies import Run
from mining.pathways.forms.studies import FitFilter
from mining.pathways.kinds import CONFORMANCE
from mining.pathways.results.runs import ConformanceResults
from mining.pathways.services import conformance
from mining.pathways.services.conformance import fits
from mining.studies.lookups import results_or_404
from mining.web.services.spreadsheets import spreadsheet_csv


@member_view(Permission.SEE_RESULTS, shows="A conformance study's deviations")
def results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, CONFORMANCE.name)
    context = {
        "run": found,
        "summary": ConformanceResults(found).summary,
        "saved": conformance.checked_pathway(found),
    }
    return render(request, "conformance/results.html", context)


@member_view(Permission.SEE_RESULTS, shows="A conformance study's patients")
def patients(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, CONFORMANCE.name)
    filters = FitFilter(request, member, found)
    context = {"run": found, "filters": filters, "page": filters.page_of(_filtered(member, found, filters))}
    return render(request, "conformance/patients.html", context)


@member_view(Permission.SEE_RESULTS, shows="A conformance study's patients")
def export(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, CONFORMANCE.name)
    identifiers, pseudonyms, costs, fitness, optimal, deviations = read_fields(
        _filtered(member, found, FitFilter(request, member, found)).rows,
        *("trace__case__identifier", "trace__case__pseudonym", "cost", "fitness", "optimal"),
        Func("deviations", Value("; "), function="array_to_string", output_field=TextField()),
    )
    table: dict[str, Sequence[object]] = {
        "case": cases.names_from(member, identifiers, pseudonyms),
        "fits": [int(not it) for it in costs],
        "fitness": [round(it, 6) for it in fitness],
        "deviations": deviations,
        "cost": costs,
        "optimal": [int(it) for it in optimal],
    }
    return download(spreadsheet_csv(table), str(found), "csv", "text/csv")


@member_view(Permission.SEE_RESULTS, shows="The patients who missed a time limit")
def limit(request: HttpRequest, member: Member, run: int, place: int) -> HttpResponse:
    found = results_or_404(member, run, CONFORMANCE.name)
    if place >= len(limits := ConformanceResults(found).summary.limits):
        raise Http404
    filters = FilterForm(request)
    page = filters.page_of(conformance.missed_limit(found, place))
    context = {"run": found, "limit": limits[place], "filters": filters, "page": page}
    pathway = ConformanceResults(found).checked_pathway()
    offered = {"followable": followable(pathway) if pathway else []}
    return render(request, "conformance/limit.html", context | offered)


@member_view(Permission.DESIGN_PATHWAYS)
@require_POST
def adopt(request: HttpRequest, member: Member, run: int, place: int) -> HttpResponse:
    found = results_or_404(member, run, CONFORMANCE.name)
    saved = conformance.adopt(actor=member, run=found, place=place)
    adopted = ConformanceResults(found).summary.deviations[place].text
    messages.success(request, f"The draft now allows this: {adopted}. Look it over, then publish it.")
    return redirect("library:editor", member.hospital_id, saved.pk)


def _filtered(member: Member, run: Run, filters: FitFilter) -> Counted:
    return fits(member, run, filters.value("show") or "deviating", filters.value("search"))
