from django.urls import include, path

from mining.indicators.views import pages

_routes = [
    path("", pages.indicator_list, name="list"),
    path("<int:indicator>/", pages.page, name="page"),
]
urlpatterns = [path("indicators/", include((_routes, "indicator")))]
