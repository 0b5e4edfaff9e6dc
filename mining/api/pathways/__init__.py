from mining.api.pathways import library, results

urlpatterns = [*library.urlpatterns, *results.urlpatterns]
