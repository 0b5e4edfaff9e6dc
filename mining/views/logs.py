from dataclasses import replace
from itertools import chain
from math import isnan

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.charts import logs as charts
from mining.charts.timeline import timeline_chart
from mining.engines.errors import Refusal
from mining.engines.logs.cohorts import Definition
from mining.forms.datasets import CaseListFilter
from mining.models.datasets import Dataset, Trace
from mining.services import cases, lists, studies, uploads
from mining.services.cohorts import selection
from mining.services.kinds import STUDY_KINDS
from mining.services.logs import exporting, living, quality, storage
from mining.services.logs.kinds import MERGE
from mining.services.review import verdicts
from mining.services.truth import blinding, labels
from mining.views.lookups import dataset_or_404


@member_view(Permission.SEE_RESULTS, shows="A log's overview")
def overview(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    summary, vocabulary = log.version.summary, log.version.vocabulary
    context = _studies(member, log) | {
        "version": log.version,
        "summary": summary,
        "unshared": len({*vocabulary.attributes, *vocabulary.event_attributes} - set(log.shared_attributes)),
        "unshared_text": [it for it in sorted(vocabulary.free_text) if it not in log.shared_free_text],
        "failed_checks": [result for result in quality.results_of(log.version) if result.is_failed],
    }
    activities = charts.activities_chart(summary)
    context |= {
        "activities": activities,
        "stays": replace(charts.stay_chart(summary), height=activities.height),
    }
    if member.can(Permission.SEE_IDENTITY):
        context["months"] = charts.months_chart(summary)
        context["period"] = [storage.moment(summary[name]) for name in ("first_start", "last_end")]
    return render(request, "log/overview.html", context)


@member_view(Permission.SEE_RESULTS)
def study_list(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    """The overview's list of studies, which asks again while one is running."""
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    return render(request, "log/studies.html", _studies(member, log))


@member_view(Permission.RUN_STUDIES)
@require_POST
def start_standard(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    studies.start_standard_studies(actor=member, dataset=log)
    return redirect(log)


def _studies(member: Member, log: Dataset) -> dict[str, object]:
    own = list(studies.studies_of(member, with_hidden=True).filter(dataset=log))
    newest = {study.kind: study for study in reversed(own)}
    return {
        "dataset": log,
        "studies": own,
        "newest": [(kind, newest[name]) for name, kind in STUDY_KINDS.items() if name in newest],
        "is_busy": any(study.latest and study.latest.job.is_active for study in own),
    }


@member_view(Permission.SEE_RESULTS, shows="A log's list of cases")
def case_list(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    filters = CaseListFilter(request, member, log.version.vocabulary)
    criteria = filters.criteria()
    listed = () if filters.refusal else lists.log_cases(member, log, criteria, filters.value("order"))
    page, cohort = filters.page_of(listed), criteria.cohort or Definition()
    waits = [selection.waits_of(log.version, wait) for wait in cohort.waits]
    rows = [(trace, [None if isnan(it := each[trace.position]) else it for each in waits]) for trace in page]
    context = {"dataset": log, "filters": filters, "page": page, "rows": rows, "waits": cohort.waits}
    return render(request, "log/cases.html", context)


@member_view(Permission.SEE_RESULTS, shows="A case")
def case(request: HttpRequest, member: Member, dataset: int, pseudonym: str) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    trace = _latest_trace_or_404(log, pseudonym)
    vocabulary = trace.version.vocabulary
    events = cases.shown_events(member, storage.events_of(trace, vocabulary), trace.version)
    of_events = cases.shown_event_attributes(member, log, trace)
    context: dict[str, object] = {
        "dataset": log,
        "trace": trace,
        "events": events,
        "attributes": cases.shown_attributes(member, log, trace),
        "event_attributes": list(of_events),
        "event_rows": list(zip(events, zip(*of_events.values(), strict=True), strict=False)),
        "flaws": [check for check in quality.CHECKS if trace.flaws & check.flaw],
        "timeline": timeline_chart(events),
        "history": None,
    }
    if not blinding.blinding_round(member, log):
        context["findings"] = studies.findings_on(trace.case, member=member)
        context["verdicts"] = verdicts.standing(log).filter(case=trace.case).select_related("reviewer")
        if member.can(Permission.ANNOTATE):
            context["history"] = labels.history(member, trace.case.labels.all())
    return render(request, "log/case.html", context)


@member_view(Permission.SEE_RESULTS, shows="A log's quality report")
def quality_report(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    context: dict[str, object] = {
        "dataset": log,
        "results": quality.results_of(log.version),
        "spellings": log.version.summary["quality"]["spellings"][: quality.MOST_SPELLINGS],
    }
    if member.can(Permission.MANAGE_DATA):
        context["left_out"] = left_out = living.left_out(log.version)
        for file in left_out:
            # A file that did not keep whose its rows were counts for every case that lost one.
            whose = [file["patients"]] if "patients" in file else living.flawed_cases(log.version).values()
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
    return redirect(uploads.revise(actor=member, dataset=log, kind=MERGE, options=living.Merge(names=names)))


@member_view(Permission.SEE_RESULTS, shows="A whole log")
def export(request: HttpRequest, member: Member, dataset: int, ending: str) -> StreamingHttpResponse:
    return exported(member, dataset_or_404(member, dataset, Dataset.Kind.LOG), Definition(), ending)


def exported(
    member: Member, log: Dataset, definition: Definition, ending: str, name: str = ""
) -> StreamingHttpResponse:
    if ending not in exporting.CONTENT_TYPES:
        raise Http404
    disposition = content_disposition_header(True, f"{slugify(f'{log} {name}') or 'log'}.{ending}")
    return StreamingHttpResponse(
        exporting.export(member, log, definition, ending),
        content_type=exporting.CONTENT_TYPES[ending],
        headers={"Content-Disposition": disposition},
    )


def _latest_trace_or_404(log: Dataset, pseudonym: str) -> Trace:
    """A case that has left the log is still linked from old results and labels."""
    traces = Trace.objects.filter(case__dataset=log, case__pseudonym=pseudonym, version__parent=None)
    traces = traces.select_related("case")
    if trace := traces.filter(version=log.version).first() or traces.order_by("version").last():
        return trace
    raise Http404


app_name = "log"
urlpatterns = [
    path("<int:dataset>/", overview, name="page"),
    path("<int:dataset>/cases/", case_list, name="cases"),
    path("<int:dataset>/studies/", study_list, name="studies"),
    path("<int:dataset>/studies/standard/", start_standard, name="start_standard"),
    path("<int:dataset>/cases/<slug:pseudonym>/", case, name="case"),
    path("<int:dataset>/quality/", quality_report, name="quality"),
    path("<int:dataset>/quality/merge/", merge, name="merge"),
    path("<int:dataset>/export.<slug:ending>", export, name="export"),
]
