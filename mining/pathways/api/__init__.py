"""The API of hospital pathways, and of pathway and conformance runs."""

from mining.pathways.api import library, results, scoring, timing

urlpatterns = [*library.urlpatterns, *results.urlpatterns, *scoring.urlpatterns, *timing.urlpatterns]
