"""The pages that all studies share, and the routes of each kind."""

from django.urls import path

from mining.studies.services.kinds import STUDY_KINDS
from mining.studies.views import refreshing, reports, studies
from mining.studies.views.kinds import routes_of

urlpatterns = [
    path("data/logs/<int:dataset>/studies/", studies.of_log, name="log_studies"),
    path("data/logs/<int:dataset>/studies/standard/", studies.start_standard, name="start_standard_studies"),
    path("data/logs/<int:dataset>/refresh/", refreshing.choose, name="refresh_studies"),
    path("studies/", studies.study_list, name="studies"),
    path("studies/new/", studies.choose, name="choose_study"),
    path("studies/runs/<int:run>/", studies.run_page, name="run"),
    path("studies/runs/<int:run>/about/", studies.run_details, name="run_details"),
    path("studies/runs/<int:run>/report/", reports.report, name="report"),
    path("studies/runs/<int:run>/cancel/", studies.cancel, name="cancel_run"),
    path("studies/runs/<int:run>/retry/", studies.retry, name="retry_run"),
    path("studies/runs/<int:run>/delete/", studies.delete, name="delete_study"),
    *map(routes_of, STUDY_KINDS.values()),
]
