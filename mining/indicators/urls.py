from django.urls import include, path

from mining.indicators.views import drivers, pages

_routes = [
    path("", pages.indicator_list, name="list"),
    path("<int:indicator>/", pages.page, name="page"),
    path("<int:indicator>/drivers/", drivers.page, name="drivers"),
    path("<int:indicator>/drivers/patients/", drivers.patient_list, name="driver_patients"),
]
urlpatterns = [path("indicators/", include((_routes, "indicator")))]
