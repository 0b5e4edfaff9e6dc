from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted
from careweb.untouched import keep_untouched_text
from mining import features
from mining.datasets.forms.datasets import DatasetForm
from mining.datasets.lookups import dataset_or_404
from mining.datasets.services import datasets, deletion, restoring, uploads
from mining.datasets.services.upload_kinds import UPLOAD_KINDS
from mining.models.datasets import Dataset, Version, of_hospital


@member_view(Permission.SEE_RESULTS)
def dataset_list(request: HttpRequest, member: Member) -> HttpResponse:
    starting = [kind for kind in UPLOAD_KINDS.values() if kind.starts_dataset]
    context = {
        "datasets": datasets.datasets_of(member).defer("current__summary"),
        "upload_kinds": {kind: [it for it in starting if it.dataset_kind == kind] for kind in Dataset.Kind},
        "unfinished": uploads.unfinished(member) if member.can(Permission.MANAGE_DATA) else [],
    }
    return render(request, "datasets/list.html", context)


@member_view(Permission.MANAGE_DATA)
def dataset_settings(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    found = dataset_or_404(member, dataset)
    form = DatasetForm(posted(request), dataset=found)
    if form.is_valid():
        keep_untouched_text(form)
        datasets.change_dataset(actor=member, dataset=found, **form.cleaned_data)
        messages.success(request, "Saved.")
        return redirect(found)
    context = {
        "dataset": found,
        "form": form,
        "versions": found.versions.filter(parent=None).defer("summary").order_by("-number"),
        "study_count": found.studies.count(),
        **features.page_context("settings_context", member, found),
    }
    return render(request, "datasets/settings.html", context)


@member_view(Permission.MANAGE_DATA)
@require_POST
def delete_dataset(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    found = dataset_or_404(member, dataset)
    deletion.delete_dataset(actor=member, dataset=found)
    messages.success(request, f"Deleted “{found}”.")
    return redirect("datasets", member.hospital_id)


@member_view(Permission.MANAGE_DATA)
@require_POST
def restore_version(request: HttpRequest, member: Member, version: int) -> HttpResponse:
    found = get_object_or_404(Version, of_hospital(member.hospital), pk=version, parent=None)
    restoring.restore_version(actor=member, version=found)
    messages.success(request, f"Version {found.number} is the current one again.")
    return redirect(found.dataset)
