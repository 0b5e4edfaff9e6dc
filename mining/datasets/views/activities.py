"""A log's Activities page. Every role reads it, and an admin changes a draft on it until they save."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from mining.datasets.forms.activities import ActivitiesForm
from mining.datasets.lookups import log_or_404
from mining.datasets.services.logs import activity_edits, archive
from mining.datasets.services.logs.activities import settings_of
from mining.engines.logs import limits
from mining.engines.logs.activities.settings import MAX_BYTES, OUTCOMES, REPEATS, ActivitySettings
from mining.engines.logs.activities.tables import read_settings
from mining.engines.logs.activities.wording import missing_names
from mining.models.datasets import Dataset, Version


@member_view(Permission.SEE_RESULTS, shows="A log's activities")
def page(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    return _render(request, member, log, ActivitiesForm(log.version, settings_of(log.version)))


@member_view(Permission.MANAGE_DATA, shows="A log's activities")
def edit(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    """Show the draft with what was entered, or save it."""
    log = log_or_404(member, dataset)
    if request.method != "POST":
        return redirect("log:activities", member.hospital_id, log.pk)
    number = request.POST.get("version", "")
    version = get_object_or_404(log.versions, parent=None, number=number[:9] if number.isdecimal() else 0)
    form = ActivitiesForm(
        archive.described(version), ActivitySettings.from_json(request.POST.get("draft", ""))
    )
    settings = _changed(request, member, form)
    # A column's values become names that researchers see, so the admin is shown them first.
    if request.POST.get("action") == "save" and not form.problems and settings.column == form.settings.column:
        with form.noting_problems():
            return _save(request, member, log, settings, version)
    return _render(request, member, log, ActivitiesForm(version, settings), form.problems)


@member_view(Permission.MANAGE_DATA, shows="A log's activity settings")
def export(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    return download(settings_of(log.version).as_text(), f"{log} activities", "json", "application/json")


def _changed(request: HttpRequest, member: Member, form: ActivitiesForm) -> ActivitySettings:
    action, version = request.POST.get("action"), form.version
    if action in ("propose", "clear"):
        return activity_edits.proposal(member, version) if action == "propose" else ActivitySettings()
    settings = form.entered(request.POST)
    if (column := request.POST.get("column", settings.column)) != settings.column:
        with form.noting_problems():
            settings = activity_edits.grouped_by(member, version, settings, column)
    if file := request.FILES.get("file"):
        with form.noting_problems(), NamedTemporaryFile(prefix="careweb-upload-") as copy:
            limits.check(file.size or 0, MAX_BYTES, "bytes", "Keep only its activities and their groups.")
            copy.writelines(file.chunks())
            copy.flush()
            settings = read_settings(Path(copy.name), settings)
    return settings


def _save(
    request: HttpRequest, member: Member, log: Dataset, settings: ActivitySettings, based_on: Version
) -> HttpResponse:
    if settings == settings_of(log.version):
        messages.info(request, "Nothing has changed.")
        return redirect("log:activities", member.hospital_id, log.pk)
    return redirect(activity_edits.save(actor=member, dataset=log, settings=settings, based_on=based_on))


def _render(
    request: HttpRequest, member: Member, log: Dataset, form: ActivitiesForm, problems: Sequence[str] = ()
) -> HttpResponse:
    settings, version = form.settings, form.version
    context: dict[str, object] = {
        "dataset": log,
        "form": form,
        "settings": settings,
        "repeats": REPEATS,
        "outcomes": OUTCOMES,
        "problems": problems,
    }
    if member.can(Permission.MANAGE_DATA):
        context |= {
            "draft": settings.as_text(),
            "is_unsaved": settings != settings_of(version),
            "was_proposed": request.POST.get("action") == "propose",
            "columns": ({settings.column: settings.column} if settings.column else {})
            | activity_edits.columns_of(version),
            "reasons": settings.reasons,
            "missing": missing_names(settings, version.vocabulary.activities),
        }
    return render(request, "log/activities.html", context)
