from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.charts import logs as charts
from mining.charts.timeline import timeline_chart
from mining.forms.datasets import CaseListFilter
from mining.models.datasets import Dataset
from mining.services import cases, studies
from mining.services.logs import storage
from mining.services.truth import blinding, labels
from mining.views.lookups import dataset_or_404, trace_or_404


@member_view(Permission.SEE_RESULTS, shows="A log's overview")
def overview(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    summary = log.version.summary
    context = {
        "dataset": log,
        "version": log.version,
        "summary": summary,
        "studies": studies.studies_of(member).filter(dataset=log),
        "unshared": len(set(log.version.vocabulary.attributes) - set(log.shared_attributes)),
    }
    drawn = [charts.activities_chart(summary), charts.stay_chart(summary)]
    if member.can(Permission.SEE_IDENTITY):
        drawn.append(charts.months_chart(summary))
        context["period"] = [storage.moment(summary[name]) for name in ("first_start", "last_end")]
    return render(request, "log/overview.html", context | {"charts": drawn})


@member_view(Permission.SEE_RESULTS, shows="A log's list of cases")
def case_list(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    filters = CaseListFilter(request, member, log.version.vocabulary)
    wanted = cases.matching(member, filters.value("search"), filters.value("activity"))
    traces = log.version.traces.filter(wanted).select_related("case").defer("events", "attributes")
    page = filters.page_of(
        traces.order_by(filters.ordering, "position"), None if wanted else log.version.case_count
    )
    return render(request, "log/cases.html", {"dataset": log, "filters": filters, "page": page})


@member_view(Permission.SEE_RESULTS, shows="A case")
def case(request: HttpRequest, member: Member, dataset: int, pseudonym: str) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    trace = trace_or_404(log.version, pseudonym)
    events = cases.shown_events(member, storage.events_of(trace, log.version.vocabulary))
    context: dict[str, object] = {
        "dataset": log,
        "trace": trace,
        "events": events,
        "attributes": cases.shown_attributes(member, log, trace),
        "timeline": timeline_chart(events),
        "history": None,
    }
    if not blinding.blinding_round(member, log):
        context["findings"] = studies.findings_on(trace.case)
        if member.can(Permission.ANNOTATE):
            context["history"] = labels.history(member, trace.case.labels.all())
    return render(request, "log/case.html", context)


app_name = "log"
urlpatterns = [
    path("<int:dataset>/", overview, name="page"),
    path("<int:dataset>/cases/", case_list, name="cases"),
    path("<int:dataset>/cases/<slug:pseudonym>/", case, name="case"),
]
