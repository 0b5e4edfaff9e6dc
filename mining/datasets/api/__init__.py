from mining.datasets.api import activities, claims, datasets, recipes, uploads, versions

urlpatterns = [
    *activities.urlpatterns,
    *claims.urlpatterns,
    *datasets.urlpatterns,
    *recipes.urlpatterns,
    *uploads.urlpatterns,
    *versions.urlpatterns,
]
