from mining.pathways.api import library, results

urlpatterns = [*library.urlpatterns, *results.urlpatterns]
