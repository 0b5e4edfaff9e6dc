from typing import Any

from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.exceptions import NotFound
from rest_framework.views import APIView

from mining.api import (
    anomaly,
    cohorts,
    datasets,
    erasure,
    hospital,
    monitors,
    pathways,
    patterns,
    review,
    rounds,
    studies,
    truth,
    uploads,
)
from mining.api.examples import GeneratorWithExamples

AREAS = [
    hospital,
    erasure,
    uploads,
    datasets,
    cohorts,
    studies,
    anomaly,
    review,
    truth,
    rounds,
    pathways,
    patterns,
    monitors,
]


class Unknown(APIView):
    """So that a wrong address gets the API's error, not a page."""

    schema = None

    def initial(self, *args: Any, **kwargs: Any) -> None:
        raise NotFound("The API has no such address. /api/docs/ lists them; each ends in a slash.")


app_name = "api"
urlpatterns = [
    path("schema/", SpectacularJSONAPIView.as_view(generator_class=GeneratorWithExamples), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
    *(pattern for area in AREAS for pattern in area.urlpatterns),
    re_path("", Unknown.as_view(), name="unknown"),
]
