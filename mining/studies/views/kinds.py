"""The routes of a kind of study: its form, its results and any that it declares."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLResolver, include, path
from django.utils.module_loading import import_string

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted, refusals_into
from mining.datasets.lookups import dataset_or_404
from mining.models.datasets import Dataset
from mining.models.studies import Run
from mining.studies.forms import StudyForm, form_of
from mining.studies.lookups import results_or_404, run_even_if_hidden
from mining.studies.services import sharing, studies
from mining.studies.services.kinds import StudyKind


def routes_of(kind: StudyKind[Any]) -> URLResolver:
    """Make the kind's URL namespace."""

    @member_view(Permission.RUN_STUDIES)
    def new(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
        return _form_page(request, member, kind, dataset_or_404(member, dataset, kind.dataset_kind), None)

    @member_view(Permission.RUN_STUDIES)
    def again(request: HttpRequest, member: Member, run: int) -> HttpResponse:
        found = run_even_if_hidden(member, run, study__kind=kind.name)
        if "on_current_data" in request.POST:
            started = studies.run_on_current_data(actor=member, run=found)
            return redirect("run", member.hospital_id, started.pk)
        sharing.check_settings(member, found)
        return _form_page(request, member, kind, found.study.dataset, found)

    @member_view(Permission.SEE_RESULTS, shows="A study's results")
    def results(request: HttpRequest, member: Member, run: int) -> HttpResponse:
        return render(request, f"{kind.name}/results.html", {"run": results_or_404(member, run, kind.name)})

    routes = [
        path("new/<int:dataset>/", new, name="new"),
        path("<int:run>/again/", again, name="again"),
        *(import_string(kind.routes) if kind.routes else ()),
    ]
    if "results" not in (route.name for route in routes):
        routes.append(path("<int:run>/", results, name="results"))
    return path(f"studies/{kind.url_segment or kind.name}/", include((routes, kind.name)))


def _form_page(
    request: HttpRequest, member: Member, kind: StudyKind[Any], dataset: Dataset, run: Run | None
) -> HttpResponse:
    initial: dict[str, object] = {**request.GET.dict(), "study_name": ""}
    if run:
        name = "" if run.study.is_name_hidden else run.study.typed_name
        # One that is overruled, and cannot be left empty, keeps its value and does not fall to its default.
        filled = {key for key, field in kind.parameters.model_fields.items() if field.default is not None}
        stored = {key: value for key, value in run.parameters.items() if key in filled}
        initial = stored | kind.parameters_to_repeat(run) | {"study_name": name, "cohort": run.cohort}
        initial["level"] = run.chosen_level
    form = form_of(kind, posted(request), member=member, dataset=dataset, initial=initial)
    if form.is_valid():
        with refusals_into(form):
            return redirect("run", member.hospital_id, _start(form, run).pk)
    return render(request, kind.form_template, {"kind": kind, "dataset": dataset, "run": run, "form": form})


def _start(form: StudyForm, earlier: Run | None) -> Run:
    given, name = form.cleaned_data, form.cleaned_data["study_name"]
    common = {"actor": form.member, "cohort": given.get("cohort"), "level": given.get("level", "")}
    if not earlier:
        return studies.start_study(
            dataset=form.dataset, kind=form.kind.name, name=name, parameters=form.checked, **common
        )
    if earlier.study.is_name_hidden and not name:  # The form could not show it.
        name = None
    entered = form.checked.model_dump(mode="json")
    revised = form.kind.revise(entered, {key: entered[key] for key in entered if key in form.changed_data})
    return studies.start_run(study=earlier.study, name=name, parameters=revised, earlier=earlier, **common)
