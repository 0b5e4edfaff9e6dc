"""The routes within a hospital."""

from django.urls import include, path

from mining.views import case_downloads, datasets, home, jobs, reports, studies, tokens, uploads

urlpatterns = [
    path("", home.home, name="home"),
    path("jobs/<int:job>/", jobs.progress, name="job"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:token>/revoke/", tokens.revoke, name="revoke_token"),
    path("data/", datasets.dataset_list, name="datasets"),
    path("data/<int:dataset>/settings/", datasets.dataset_settings, name="dataset_settings"),
    path("data/<int:dataset>/delete/", datasets.delete_dataset, name="delete_dataset"),
    path("data/upload/<slug:kind>/", uploads.new_upload, name="new_upload"),
    path("data/<int:dataset>/upload/<slug:kind>/", uploads.new_upload, name="upload_into"),
    path("data/uploads/<int:upload>/", uploads.upload_page, name="upload"),
    path("data/uploads/<int:upload>/discard/", uploads.discard, name="discard_upload"),
    path("data/versions/<int:version>/restore/", datasets.restore_version, name="restore_version"),
    path("data/timeline.csv", case_downloads.timeline_data, name="timeline_data"),
    path("data/", include("mining.views.cohorts")),
    path("data/logs/", include("mining.views.logs")),
    path("studies/", studies.study_list, name="studies"),
    path("studies/new/", studies.choose, name="choose_study"),
    path("studies/runs/<int:run>/", studies.run_page, name="run"),
    path("studies/runs/<int:run>/about/", studies.run_details, name="run_details"),
    path("studies/runs/<int:run>/report/", reports.report, name="report"),
    path("studies/runs/<int:run>/cancel/", studies.cancel, name="cancel_run"),
    path("studies/runs/<int:run>/retry/", studies.retry, name="retry_run"),
    path("studies/runs/<int:run>/delete/", studies.delete, name="delete_study"),
    path("studies/anomaly/", include("mining.views.anomaly.urls")),
    path("studies/anomaly/<int:run>/", include("mining.views.review.urls")),
    path("monitors/", include("mining.views.monitors.urls")),
    path("", include("mining.views.truth.urls")),
    path("", include("mining.views.pathways.urls")),
    path("", include("mining.views.patterns.urls")),
]
