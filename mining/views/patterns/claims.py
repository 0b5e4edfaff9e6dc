from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.patterns.files import french
from mining.engines.patterns.files.roles import ROLES
from mining.forms.patterns import RecordFilters
from mining.models.datasets import Dataset
from mining.services import studies
from mining.services.patterns import claims
from mining.services.patterns.records import records_of
from mining.views.lookups import dataset_or_404


@member_view(Permission.SEE_RESULTS)
def overview(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    found = dataset_or_404(member, dataset, Dataset.Kind.CLAIMS)
    files = list(found.version.claims_files.defer("table").order_by("pk"))
    kinds = {file.kind for file in files}
    context = {
        "dataset": found,
        "version": found.version,
        "summary": found.version.summary,
        "roles": [
            (
                name,
                role,
                [file for file in files if ("drugs" if file.kind in french.TITLES else file.kind) == name],
            )
            for name, role in ROLES.items()
        ],
        "missing": [name for name in ("deliveries", "diagnoses") if name not in kinds],
        "missing_french": [
            title
            for kind, title in french.TITLES.items()
            if kind not in kinds and kinds & french.TITLES.keys()
        ],
        "studies": studies.studies_of(member).filter(dataset=found),
    }
    return render(request, "claims/overview.html", context)


@member_view(Permission.SEE_RESULTS, shows="A patient's claims")
def patient(request: HttpRequest, member: Member, dataset: int, pseudonym: str) -> HttpResponse:
    found = dataset_or_404(member, dataset, Dataset.Kind.CLAIMS)
    case, filters = get_object_or_404(found.cases, pseudonym=pseudonym), RecordFilters(request)
    page = filters.page_of(records_of(member, case, filters.value("text") or ""))
    context = {
        "dataset": found,
        "case": case,
        "findings": studies.findings_on(case, member=member),
        "filters": filters,
        "page": page,
        "has_classes": any(record.drug.atc for record in page),
        "has_statuses": any(record.drug.generic is not None for record in page),
    }
    return render(request, "claims/patient.html", context)


@member_view(Permission.MANAGE_DATA)
@require_POST
def remove_file(request: HttpRequest, member: Member, dataset: int, file: int) -> HttpResponse:
    found = dataset_or_404(member, dataset, Dataset.Kind.CLAIMS)
    claims.remove_file(actor=member, file=get_object_or_404(found.claims_files.defer("table"), pk=file))
    messages.success(request, "The file is removed.")
    return redirect(found)
