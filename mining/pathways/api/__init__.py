"""The API of hospital pathways, and of pathway and conformance runs."""

from mining.pathways.api import library, results

urlpatterns = [*library.urlpatterns, *results.urlpatterns]
