"""The API's routes for indicators."""

from mining.indicators.api import drivers

urlpatterns = [*drivers.urlpatterns]
