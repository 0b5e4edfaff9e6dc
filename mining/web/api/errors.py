"""The API's one format for errors."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.http import Http404
from rest_framework import exceptions, serializers, views
from rest_framework.response import Response

from careweb.errors import Refusal
from careweb.locks import Busy
from mining.engines.parameters import InvalidParameter


class Problem(serializers.Serializer):
    code = serializers.CharField(help_text="Such as invalid, refused, not_found or throttled.")
    message = serializers.CharField()
    fields = serializers.DictField(child=serializers.CharField(), help_text="What is wrong with each.")


class Error(serializers.Serializer):
    error = Problem()


class Refused(exceptions.APIException):
    status_code = 409
    default_code = "refused"


class TryAgain(Refused):
    default_code = "busy"
    wait = 2  # Seconds, for the header Retry-After.


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "too_large"
    default_detail = f"A JSON body can hold {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes. Send it in parts."


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InvalidParameter):
        error = exceptions.ValidationError({error.field or "parameters": str(error)})
    elif isinstance(error, Busy):
        error = TryAgain(str(error))
    elif isinstance(error, Refusal):
        error = Refused(str(error))
    elif isinstance(error, RequestDataTooBig):
        error = TooLarge()
    elif isinstance(error, SuspiciousOperation):
        error = exceptions.ParseError("The request has too many fields or files.")
    elif isinstance(error, Http404):
        error = exceptions.NotFound("There is no such thing in the token’s hospital.")
    elif isinstance(error, PermissionDenied):
        error = exceptions.PermissionDenied(str(error))
    if not isinstance(error, exceptions.APIException):
        return None
    response = views.exception_handler(error, context)
    fields = dict(_by_field(error.detail)) if isinstance(error, exceptions.ValidationError) else {}
    message = " ".join(f"{name}: {text}" for name, text in list(fields.items())[:5]) or str(error.detail)
    response.data = {"error": {"code": error.default_code, "message": message, "fields": fields}}
    return response


def _by_field(detail: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield nested errors under dotted names, such as events.3.start."""
    if isinstance(detail, list) and all(isinstance(item, str) for item in detail):
        detail = " ".join(detail)
    if isinstance(detail, dict | list):
        for name, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
            yield from _by_field(inner, f"{path}.{name}".lstrip(".").removesuffix(".non_field_errors"))
    elif detail:
        yield path or "body", str(detail)
