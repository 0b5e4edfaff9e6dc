from mining.datasets.api import claims, datasets, uploads, versions

urlpatterns = [*claims.urlpatterns, *datasets.urlpatterns, *uploads.urlpatterns, *versions.urlpatterns]
