from dataclasses import replace
from itertools import chain

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining import features
from mining.datasets import charts
from mining.datasets.lookups import dataset_or_404
from mining.datasets.services import uploads
from mining.datasets.services.logs import quality, storage, versions
from mining.datasets.services.logs.activities import PROPOSED, settings_of
from mining.datasets.services.logs.uploads import MERGE
from mining.engines.logs.activities.counts import MAX_CLEAR_ACTIVITIES
from mining.models.datasets import Dataset


@member_view(Permission.SEE_RESULTS, shows="A log's overview")
def overview(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    summary, vocabulary = log.version.summary, log.version.vocabulary
    context = features.page_context("dataset_context", member, log) | {
        "dataset": log,
        "version": log.version,
        "summary": summary,
        "unshared": len({*vocabulary.attributes, *vocabulary.event_attributes} - set(log.shared_attributes)),
        "unshared_text": [it for it in sorted(vocabulary.free_text) if it not in log.shared_free_text],
        "failed_checks": [result for result in quality.check_results(log.version) if result.is_failed],
    }
    settings = settings_of(log.version)
    notes = log.version.source.get("notes", ()) if member.can(Permission.MANAGE_DATA) else ()
    reading_notes = [note for note in notes if not note.startswith(PROPOSED)]
    context |= {
        "proposal": next((note for note in notes if note.startswith(PROPOSED)), ""),
        "notes": reading_notes,
        # Those of a later version say what it changed, and the first ones were shown before the import.
        "folds_notes": log.version.number == 1 and len(reading_notes) > 2,
        "settings": settings,
        "outcomes": [(name, summary["singled_out"][name]) for name in settings.outcomes],
        "key_steps": [(name, summary["singled_out"][name]) for name in settings.key_steps],
        "is_crowded": len(summary["activities"]) > MAX_CLEAR_ACTIVITIES and not settings.groups,
    }
    activities = charts.activities_chart(summary)
    context |= {
        "activities": activities,
        "stays": replace(charts.stay_chart(summary), height=activities.height),
    }
    if member.can(Permission.SEE_IDENTITY) and log.version.has_times:
        context["months"] = charts.months_chart(summary)
        context["period"] = [storage.moment(summary[name]) for name in ("first_start", "last_end")]
    return render(request, "log/overview.html", context)


@member_view(Permission.SEE_RESULTS, shows="A log's quality report")
def quality_report(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    context = features.page_context("quality_context", member, log) | {
        "dataset": log,
        "results": quality.check_results(log.version),
        "spellings": log.version.summary["quality"]["spellings"][: quality.MAX_SPELLINGS],
    }
    if member.can(Permission.MANAGE_DATA):
        context["left_out"] = left_out = versions.left_out(log.version)
        for file in left_out:
            # A file that did not keep whose its rows were counts for every case that lost one.
            whose = [file["patients"]] if "patients" in file else versions.flawed_cases(log.version).values()
            member.patients_seen.update(filter(None, chain(*whose)) if file["rows"] else ())
        context["merged"] = sorted(log.version.source.get("merged", {}).items())
    return render(request, "log/quality.html", context)


@member_view(Permission.MANAGE_DATA)
@require_POST
def merge(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    if request.POST.get("version") != str(log.current_id):
        raise Refusal("The log has changed since that page was shown. Open its quality report again.")
    chosen, spellings = set(request.POST.getlist("spelling")), log.version.summary["quality"]["spellings"]
    names = {name: usual for place, (name, _, usual, _) in enumerate(spellings) if str(place) in chosen}
    if not names:
        raise Refusal("Tick at least one name to merge.")
    return redirect(
        uploads.start_edit(actor=member, dataset=log, kind=MERGE, options=versions.Merge(names=names))
    )
