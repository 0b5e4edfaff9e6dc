from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import posted
from mining.datasets.forms.uploads import FileForm, MappingForm, as_one_file, name_of
from mining.datasets.lookups import dataset_or_404, upload_or_404
from mining.datasets.services import uploads
from mining.datasets.services.logs import recipes
from mining.datasets.services.upload_kinds import UPLOAD_KINDS
from mining.models.jobs import Job


@member_view(Permission.SEE_IDENTITY)
def new_upload(request: HttpRequest, member: Member, kind: str, dataset: int | None = None) -> HttpResponse:
    declared = UPLOAD_KINDS.get(kind)
    if not declared or not declared.takes_file or not (dataset or declared.starts_dataset):
        raise Http404
    member.require(declared.permission)
    into = dataset_or_404(member, dataset, declared.dataset_kind) if dataset else None
    form = FileForm(posted(request), request.FILES or None, kind=declared, into=into)
    if form.is_valid():
        with as_one_file(form.cleaned_data["file"]) as file:
            upload = uploads.receive(
                actor=member,
                kind=kind,
                file=file,
                file_name=name_of(form.cleaned_data["file"]),
                name=into.name if into else form.dataset_name(),
                proposes_activities=not into,
                dataset=into,
                replaces=form.cleaned_data.get("way") == "replace",
                recipe=form.cleaned_data.get("recipe"),
            )
        return redirect(upload)
    return render(request, "uploads/new.html", {"kind": declared, "form": form, "dataset": into})


@member_view(Permission.SEE_IDENTITY, shows="An uploaded file's first rows")
def upload_page(request: HttpRequest, member: Member, upload: int) -> HttpResponse:
    found = upload_or_404(member, upload)
    if found.is_imported and found.dataset:
        route = UPLOAD_KINDS[found.kind].next_route
        return redirect(route, member.hospital_id, found.dataset.pk) if route else redirect(found.dataset)
    if recipes.is_editable(found):
        return redirect(reverse("upload_recipe", args=[member.hospital_id, found.pk], query=request.GET))
    if found.job.is_active and not uploads.is_partly_previewed(found):
        return render(request, "uploads/working.html", {"upload": found})
    problem = uploads.problem_with(found)
    if not UPLOAD_KINDS[found.kind].takes_file:
        raise Refusal(problem["message"])
    if not found.chunks.exists():
        return render(request, "uploads/unreadable.html", {"upload": found, "problem": problem})
    form = MappingForm(posted(request), upload=found)
    may_study = found.kind == "log" and not found.dataset and member.can(Permission.RUN_STUDIES)
    if form.is_valid() and "as_recipe" in request.POST and recipes.can_start_from(found):
        recipes.start_from_columns(actor=member, upload=found, options=form.checked)
        return redirect(found)
    if form.is_valid():
        again = "preview" in request.POST or "sheet" in form.changed_data or not found.preview
        step = Job.Kind.PREVIEW if again else Job.Kind.IMPORT
        then_study = may_study and "then_study" in request.POST
        uploads.proceed(actor=member, upload=found, options=form.checked, step=step, then_study=then_study)
        # So that the box is still unticked after another preview, or a refusal.
        return redirect(found.get_absolute_url() + ("?no_studies" if may_study and not then_study else ""))
    preview = found.preview or {}
    uploads.note_patients(member, found)
    context = {
        "upload": found,
        "form": form,
        "problem": problem,
        "may_study": may_study,
        "offers_recipe": recipes.can_start_from(found),
        "preview": preview,
        "bad_rows": uploads.bad_rows_of(found),
        "rows": zip(preview.get("row_numbers", []), preview.get("rows", []), strict=True),
    }
    return render(request, "uploads/mapping.html", context)


@member_view(Permission.SEE_IDENTITY)
@require_POST
def discard(request: HttpRequest, member: Member, upload: int) -> HttpResponse:
    uploads.discard(actor=member, upload=upload_or_404(member, upload))
    messages.success(request, "The file is discarded.")
    return redirect("datasets", member.hospital_id)
