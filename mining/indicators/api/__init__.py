"""The API's routes for indicators."""

from mining.indicators.api import drivers, indicators

urlpatterns = [*indicators.urlpatterns, *drivers.urlpatterns]
