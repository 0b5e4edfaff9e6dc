from mining.datasets.api import activities, claims, datasets, uploads, versions

urlpatterns = [
    *activities.urlpatterns,
    *claims.urlpatterns,
    *datasets.urlpatterns,
    *uploads.urlpatterns,
    *versions.urlpatterns,
]
