"""Studies and runs, of every kind."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.lookups import cohort_or_404
from mining.cases.services import saved
from mining.datasets.lookups import dataset_or_404, log_or_404
from mining.engines.logs.activities.settings import LEVELS
from mining.engines.stats.disclosure import Disclosure
from mining.models.datasets import Dataset
from mining.models.studies import MAX_NAME_LENGTH, Run, Study
from mining.studies.lookups import results_or_404, run_or_404
from mining.studies.report.frame import report_file
from mining.studies.services import refreshing, sharing, studies
from mining.studies.services.kinds import STUDY_KINDS
from mining.web.api.resource import JobOut, Resource, operation


class KindOut(s.Serializer):
    name = s.CharField()
    question = s.CharField()
    dataset_kind = s.CharField()
    parameters = s.DictField(source="parameters.model_json_schema", help_text="Their JSON Schema.")
    defaults = s.DictField(source="api_defaults", help_text="Defaults that replace the schema's.")


class StudyOut(s.Serializer):
    id = s.IntegerField()
    name = s.CharField(source="__str__")
    kind = s.CharField()
    dataset = s.IntegerField(source="dataset_id")
    latest_run = s.IntegerField(source="latest_id")
    is_hidden = s.BooleanField(default=False, help_text="Its latest run used what researchers may not see.")


class RunOut(JobOut):
    id = s.IntegerField()
    study = s.IntegerField(source="study_id")
    kind = s.CharField(source="study.kind")
    number = s.IntegerField()
    name = s.CharField()
    created_at = s.DateTimeField()
    parameters = s.DictField(help_text="As the run was started.")
    parameters_in_force = s.SerializerMethodField(help_text="With the threshold as it now stands.")
    cohort = s.CharField(source="cohort.name", allow_null=True, default=None)
    level = s.CharField(help_text="How it sees a log's activities. Empty if the log had no groups.")
    data_version = s.IntegerField(source="version.number")
    data_hash = s.CharField(source="version.content_hash")
    is_on_current_data = s.BooleanField()
    is_automatic = s.BooleanField(help_text="New data started it.")
    software_version = s.CharField()
    headline = s.CharField()

    def get_parameters_in_force(self, run: Run) -> dict[str, Any]:
        return STUDY_KINDS[run.study.kind].parameters_in_force(run)


class NewRun(s.Serializer):
    name = s.CharField(
        max_length=MAX_NAME_LENGTH,
        required=False,
        allow_blank=True,
        help_text="If empty, the settings name it.",
    )
    parameters = s.DictField(required=False, help_text="As /api/study-kinds/ gives them. Each has a default.")
    cohort = s.IntegerField(
        required=False, allow_null=True, help_text="A saved cohort's id; null for all cases."
    )
    level = s.ChoiceField(
        list(LEVELS),
        required=False,
        allow_blank=True,
        help_text="How to see a log's activities. If empty, its activity settings decide.",
    )


class NewStudy(NewRun):
    dataset = s.IntegerField()
    kind = s.ChoiceField(list(STUDY_KINDS))


class StudyQuery(s.Serializer):
    dataset = s.IntegerField(required=False)
    kind = s.ChoiceField(list(STUDY_KINDS), required=False)


class Summary(s.Serializer):
    summary = s.DictField(help_text="The aggregate results that the run's pages are drawn from.")


class ReportQuery(s.Serializer):
    small = s.IntegerField(
        min_value=1, max_value=1000, default=Disclosure.limit, help_text="Hide counts up to this."
    )


class RefreshChoice(s.Serializer):
    studies = s.ListField(child=s.IntegerField(), max_length=1000, help_text="Anomaly studies of the log.")


class RefreshOut(RefreshChoice):
    problems = s.DictField(child=s.CharField(), help_text="By study, why it could not be started again.")


class StudyKinds(Resource):
    @operation(Permission.SEE_RESULTS, "Kinds of study", gives=KindOut, paged=True)
    def get(self, member: Member) -> list[object]:
        return list(STUDY_KINDS.values())


class Studies(Resource):
    @operation(Permission.SEE_RESULTS, "Studies", query=StudyQuery, gives=StudyOut, paged=True)
    def get(self, member: Member, query: dict[str, Any]) -> QuerySet[Study]:
        return studies.studies_of(member, with_hidden=True).filter(**query)

    @operation(Permission.RUN_STUDIES, "Start a study", takes=NewStudy, gives=RunOut, status=201)
    def post(self, member: Member, body: dict[str, Any]) -> Run:
        """Gives its first run. Ask for that until its state is done, failed or cancelled."""
        kind = STUDY_KINDS[body["kind"]]
        dataset = dataset_or_404(member, body["dataset"], kind.dataset_kind)
        parameters = kind.parameters_for(dataset, {**kind.api_defaults, **body.get("parameters", {})})
        return studies.start_study(
            actor=member,
            dataset=dataset,
            kind=kind.name,
            name=body.get("name", ""),
            parameters=parameters,
            cohort=_cohort(member, dataset, body),
            level=body.get("level", ""),
        )


class OneStudy(Resource):
    @operation(Permission.SEE_RESULTS, "A study", gives=StudyOut)
    def get(self, member: Member, id: int) -> Study:
        return _study(member, id)

    @operation(Permission.RUN_STUDIES, "Delete a study and its results")
    def delete(self, member: Member, id: int) -> None:
        studies.delete_study(actor=member, study=_study(member, id))


class Runs(Resource):
    @operation(Permission.SEE_RESULTS, "A study's runs", gives=RunOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[Run]:
        runs = studies.runs_of(member).filter(study=_study(member, id))
        return runs.select_related("threshold").order_by("-number")

    @operation(Permission.RUN_STUDIES, "Run a study again", takes=NewRun, gives=RunOut, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Run:
        """On the latest data. The name, cohort, level, threshold and parameters stay unless given."""
        study = _study(member, id)
        assert study.latest
        sharing.check_settings(member, study.latest)
        parameters = studies.revised_parameters(study.latest, body.get("parameters", {}))
        cohort = _cohort(member, study.dataset, body) if "cohort" in body else study.latest.cohort
        return studies.start_run(
            actor=member,
            study=study,
            name=body.get("name"),
            parameters=parameters,
            cohort=cohort,
            level=body.get("level"),
            earlier=study.latest,
        )


class OneRun(Resource):
    @operation(Permission.SEE_RESULTS, "A run", gives=RunOut, audited=False)
    def get(self, member: Member, id: int) -> Run:
        return run_or_404(member, id)


class Cancel(Resource):
    @operation(Permission.RUN_STUDIES, "Cancel a run", gives=RunOut)
    def post(self, member: Member, id: int) -> Run:
        studies.cancel_run(actor=member, run=run_or_404(member, id))
        return run_or_404(member, id)


class Retry(Resource):
    @operation(Permission.RUN_STUDIES, "Retry a failed or cancelled run", gives=RunOut)
    def post(self, member: Member, id: int) -> Run:
        studies.retry_run(actor=member, run=run_or_404(member, id))
        return run_or_404(member, id)


class RunResults(Resource):
    @operation(Permission.SEE_RESULTS, "A finished run's summary", gives=Summary)
    def get(self, member: Member, id: int) -> Run:
        return results_or_404(member, id, *STUDY_KINDS)


class Report(Resource):
    @operation(Permission.SEE_RESULTS, "A finished run's report", query=ReportQuery, gives="text/html")
    def get(self, member: Member, id: int, query: dict[str, Any]) -> HttpResponse:
        return report_file(results_or_404(member, id, *STUDY_KINDS), Disclosure(query["small"]))


class Refresh(Resource):
    @operation(Permission.MANAGE_DATA, "The studies that run again when a log changes", gives=RefreshOut)
    def get(self, member: Member, id: int) -> dict[str, object]:
        return _refreshed(member, log_or_404(member, id))

    @operation(
        Permission.MANAGE_DATA, "Choose the studies that run again", takes=RefreshChoice, gives=RefreshOut
    )
    def put(self, member: Member, id: int, body: dict[str, Any]) -> dict[str, object]:
        """Indicators always follow new data."""
        log = log_or_404(member, id)
        refreshing.choose(actor=member, log=log, keys=body["studies"])
        return _refreshed(member, log)


def _refreshed(member: Member, log: Dataset) -> dict[str, object]:
    chosen = refreshing.offered(member, log).filter(is_refreshed=True)
    problems = {study.pk: study.refresh_problem for study in chosen if study.refresh_problem}
    return {"studies": [study.pk for study in chosen], "problems": problems}


def _cohort(member: Member, dataset: Dataset, body: dict[str, Any]) -> saved.Frozen | None:
    return (
        None if body.get("cohort") is None else saved.frozen(cohort_or_404(member, body["cohort"], dataset))
    )


def _study(member: Member, pk: int) -> Study:
    return get_object_or_404(studies.studies_of(member, with_hidden=True), pk=pk)


urlpatterns = [
    path("study-kinds/", StudyKinds.as_view(), name="study_kinds"),
    path("studies/", Studies.as_view(), name="studies"),
    path("studies/<int:id>/", OneStudy.as_view(), name="study"),
    path("studies/<int:id>/runs/", Runs.as_view(), name="runs"),
    path("logs/<int:id>/refresh/", Refresh.as_view(), name="refresh"),
    path("runs/<int:id>/", OneRun.as_view(), name="run"),
    path("runs/<int:id>/cancel/", Cancel.as_view(), name="cancel"),
    path("runs/<int:id>/retry/", Retry.as_view(), name="retry"),
    path("runs/<int:id>/results/", RunResults.as_view(), name="results"),
    path("runs/<int:id>/report/", Report.as_view(), name="report"),
]
