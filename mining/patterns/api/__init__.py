"""The API's routes for pattern studies."""

from mining.patterns.api import patterns

urlpatterns = patterns.urlpatterns
