from django.urls import include, path

from mining.datasets.views import activities, claims, datasets, logs, recipes, uploads

_claims = [
    path("<int:dataset>/", claims.overview, name="page"),
    path("<int:dataset>/patients/<slug:pseudonym>/", claims.patient, name="patient"),
    path("<int:dataset>/files/<int:file>/remove/", claims.remove_file, name="remove_file"),
]
_logs = [
    path("<int:dataset>/", logs.overview, name="page"),
    path("<int:dataset>/quality/", logs.quality_report, name="quality"),
    path("<int:dataset>/quality/merge/", logs.merge, name="merge"),
    path("<int:dataset>/activities/", activities.page, name="activities"),
    path("<int:dataset>/activities/edit/", activities.edit, name="edit_activities"),
    path("<int:dataset>/activities/export/", activities.export, name="export_activities"),
    path("<int:dataset>/recipe/", recipes.saved, name="recipe"),
    path("<int:dataset>/recipe.json", recipes.download_saved, name="download_recipe"),
]
urlpatterns = [
    path("data/", datasets.dataset_list, name="datasets"),
    path("data/<int:dataset>/settings/", datasets.dataset_settings, name="dataset_settings"),
    path("data/<int:dataset>/delete/", datasets.delete_dataset, name="delete_dataset"),
    path("data/upload/<slug:kind>/", uploads.new_upload, name="new_upload"),
    path("data/<int:dataset>/upload/<slug:kind>/", uploads.new_upload, name="upload_into"),
    path("data/uploads/<int:upload>/", uploads.upload_page, name="upload"),
    path("data/uploads/<int:upload>/recipe/", recipes.editor, name="upload_recipe"),
    path("data/uploads/<int:upload>/discard/", uploads.discard, name="discard_upload"),
    path("data/versions/<int:version>/restore/", datasets.restore_version, name="restore_version"),
    path("data/logs/", include((_logs, "log"))),
    path("data/claims/", include((_claims, "claims"))),
]
