from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining import features
from mining.datasets.forms.datasets import RecordFilters
from mining.datasets.lookups import dataset_or_404
from mining.datasets.services import claims
from mining.datasets.services.patient_claims import records_of
from mining.engines.patterns.files import french
from mining.engines.patterns.files.roles import ROLES
from mining.models.datasets import Dataset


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
        **features.page_context("dataset_context", member, found),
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
        **features.page_context("case_context", member, case),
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
