"""Events as a record system posts them."""

import json
from datetime import datetime
from typing import Any

from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from mining.engines.logs.event_log import Precision
from mining.engines.logs.limits import NAME_LENGTH
from mining.engines.monitoring.stream import EventReport
from mining.engines.time_units import DAY
from mining.engines.words import quoted
from mining.monitors.services.intake import MAX_PER_BATCH
from mining.monitors.services.repeated_hour import RepeatedTime
from mining.monitors.services.timelines import microseconds

EARLIEST_YEAR = 1900
MAX_ATTRIBUTES = 100


class Midnight(int):
    """The first instant of a day, given as a date with no time."""


@extend_schema_field(OpenApiTypes.DATETIME)
class Time(s.Field):
    """Unlike DRF's own field, it takes the hour that repeats when the clocks go back."""

    def to_internal_value(self, text: Any) -> int:
        try:
            at = datetime.fromisoformat(text.strip())
        except (AttributeError, ValueError):
            raise s.ValidationError("Give a time such as 2025-03-01T14:30, or 2025-03-01T13:30Z.") from None
        if at.year < EARLIEST_YEAR:
            raise s.ValidationError(f"That is before {EARLIEST_YEAR}.")
        aware = at if at.tzinfo else timezone.make_aware(at)
        first, second = (microseconds(aware.replace(fold=fold)) for fold in (0, 1))
        if len(text.strip()) <= len("2025-03-01"):
            return Midnight(first)
        return RepeatedTime.of(first, second) if first < second else first


class Strict(s.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        """A misspelt field would otherwise be dropped, and its value lost without a word."""
        if isinstance(data, dict):
            if unknown := data.keys() - self.fields.keys():
                known = ", ".join(self.fields)
                raise s.ValidationError(
                    {"non_field_errors": [f"Unknown field {quoted(min(unknown))}. There are: {known}."]}
                )
            data = {name: value for name, value in data.items() if value not in (None, "")}
        return super().to_internal_value(data)


class LiveEvent(Strict):
    case = s.CharField(max_length=NAME_LENGTH, help_text="The case's identifier, as in the log.")
    activity = s.CharField(max_length=NAME_LENGTH)
    start = Time(
        help_text="ISO 8601. Without an offset it is in the hospital's time zone. It may be only a date."
    )
    end = Time(required=False)
    result = s.CharField(max_length=NAME_LENGTH, required=False)
    resource = s.CharField(max_length=NAME_LENGTH, required=False)
    id = s.CharField(
        max_length=100, required=False, help_text="Your own, within the case. Needed for corrections."
    )
    revision = s.IntegerField(
        min_value=0, max_value=2**53, required=False, help_text="For each id, the highest revision is used."
    )
    attributes = s.DictField(
        child=s.CharField(max_length=NAME_LENGTH, allow_blank=True, allow_null=True),
        required=False,
        help_text="Of the case, written as in the log. Send each once, as soon as it is known.",
    )

    def validate_attributes(self, attributes: dict[str, str | None]) -> str:
        if len(attributes) > MAX_ATTRIBUTES:
            raise s.ValidationError(f"An event can carry at most {MAX_ATTRIBUTES} attributes.")
        name_field = s.CharField(max_length=NAME_LENGTH)
        given = {name_field.run_validation(name): value for name, value in attributes.items() if value}
        return json.dumps(given, sort_keys=True) if given else ""

    def validate(self, values: dict[str, Any]) -> tuple[str, EventReport]:
        if values.get("revision") and "id" not in values:
            raise s.ValidationError({"revision": "A revision needs the id of the event that it corrects."})
        start, end = values["start"], values.get("end")
        precision = Precision.DATE_START * isinstance(start, Midnight) | Precision.DATE_END * isinstance(
            end, Midnight
        )
        if isinstance(end, Midnight) and end < start < end + DAY:
            values["end"] = start
        return values.pop("case"), EventReport(**values, precision=precision)


class Batch(Strict):
    events = LiveEvent(many=True, max_length=MAX_PER_BATCH, default=list)
    close = s.ListField(
        child=s.CharField(max_length=NAME_LENGTH),
        max_length=MAX_PER_BATCH,
        default=list,
        help_text="The identifiers of cases that have ended.",
    )

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and data and self.fields.keys().isdisjoint(data):
            data = [data]
        return super().to_internal_value({"events": data} if isinstance(data, list) else data)
