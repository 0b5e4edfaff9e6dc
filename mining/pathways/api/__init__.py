"""The API of hospital pathways, and of pathway and conformance runs."""

from mining.pathways.api import library, results, timing

urlpatterns = [*library.urlpatterns, *results.urlpatterns, *timing.urlpatterns]
