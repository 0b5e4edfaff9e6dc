"""Gathers every feature's routes: its `urls` for pages, and its `api`."""

from functools import cache
from typing import Any

from django.urls import path, re_path
from django.utils.module_loading import autodiscover_modules
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.exceptions import NotFound
from rest_framework.response import Response
from rest_framework.views import APIView

from mining import features
from mining.web.api.examples import GeneratorWithExamples


class Schema(SpectacularJSONAPIView):
    """Gives the OpenAPI document. Only the code decides it, so each process works it out once."""

    schema = None

    def get(self, *args: Any, **kwargs: Any) -> Response:
        return Response(_document())


@cache
def _document() -> dict[str, Any]:
    return GeneratorWithExamples().get_schema(public=True)


class Unknown(APIView):
    """Answers a wrong address with the API's error, not a page."""

    schema = None

    def initial(self, *args: Any, **kwargs: Any) -> None:
        raise NotFound("The API has no such address. /api/docs/ lists them; each ends in a slash.")


autodiscover_modules("criteria")  # Importing a feature's findings registers them.
pages = [route for routes in features.declared("urls", "urlpatterns") for route in routes]
api = [
    path("schema/", Schema.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
    *(route for routes in features.declared("api", "urlpatterns") for route in routes),
    re_path("", Unknown.as_view(), name="unknown"),
]
