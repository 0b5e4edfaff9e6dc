"""The base of API endpoints. One declaration gives permission, validation, paging, audit and schema."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, pagination, serializers
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from careweb.accounts.access import as_member
from careweb.accounts.roles import Permission, roles_with
from careweb.paging import Counted
from mining.engines.time_units import SECOND
from mining.models.jobs import Job
from mining.web.api.errors import Error

SerializerClass = type[serializers.Serializer]


class Pagination(pagination.PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 5000


class Resource(generics.GenericAPIView):
    pagination_class = Pagination


def operation(
    permission: Permission,
    summary: str,
    *,
    takes: SerializerClass | None = None,
    query: SerializerClass | None = None,
    gives: SerializerClass | str | None = None,
    paged: bool = False,
    status: int = 200,
    audited: bool = True,
) -> Callable[[Callable[..., Any]], Callable[..., HttpResponseBase]]:
    """Declare an API method, which is called as `method(member, **path_arguments)`.

    It also gets the checked `body` and `query` where it declares them.

    The method returns what `gives` serialises, or nothing. Where `gives` is a media type, it returns the
    response. Reads are `audited`, apart from those that clients poll and that name no patient.
    """
    if gives is None:
        status = 204

    def decorate(method: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        @wraps(method)
        def handle(view: Resource, request: Request, **arguments: Any) -> HttpResponseBase:
            member = request.auth.member

            def respond() -> HttpResponseBase:
                if takes:
                    arguments["body"] = _checked(takes(data=request.data, partial=request.method == "PATCH"))
                if query:
                    arguments["query"] = _checked(query(data=request.query_params))
                result = method(view, member, **arguments)
                if isinstance(gives, str):
                    return result
                if gives is None:
                    return Response(status=status)
                if paged:
                    listed = Counted(result) if isinstance(result, QuerySet) else result
                    rows = gives(view.paginate_queryset(listed), many=True, context={"member": member})
                    return view.get_paginated_response(rows.data)
                return Response(gives(result, context={"member": member}).data, status=status)

            shows = f"API: {summary}" if audited and request.method == "GET" else ""
            return as_member(request, member, permission, shows, respond)

        if isinstance(gives, str):
            responses: dict[Any, Any] = {(status, gives): OpenApiTypes.BINARY}
        else:
            responses = {status: gives(many=True) if gives and paged else gives}
        return extend_schema(
            summary=summary,
            description=f"{method.__doc__ or ''}\n\nRoles: {', '.join(roles_with(permission))}.".strip(),
            request=takes,
            parameters=[query] if query else None,
            responses=responses | {"4XX": Error},
        )(handle)

    return decorate


def _checked(serializer: serializers.Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


class Seconds(s.FloatField):
    def to_representation(self, microseconds: float) -> float:
        return microseconds / SECOND


class JobOut(s.Serializer):
    state = s.ChoiceField(Job.State.choices, source="job.state")
    progress = s.FloatField(source="job.progress", help_text="From 0 to 1.")
    stage = s.CharField(source="job.stage")
    error = s.CharField(source="job.error")


class EstimateOut(s.Serializer):
    value, low, high = (s.FloatField() for _ in range(3))
