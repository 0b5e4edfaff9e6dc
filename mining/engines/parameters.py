"""An engine's parameters, declared and checked once. Forms and command options are made from them."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from mining.engines.errors import Refusal


class InvalidParameter(Refusal):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field  # Empty when the fault lies between fields.


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, values: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            field = str(first["loc"][0]) if first["loc"] else ""
            raise InvalidParameter(field, first["msg"].removeprefix("Value error, ")) from invalid


def parameter(
    default: object,
    label: str,
    explanation: str,
    *,
    choices: Mapping[str, str] | None = None,
    advanced: bool = False,
    **limits: Any,
) -> Any:
    """A field. `...` as the default makes it required; forms fold the advanced ones away."""
    extra: dict[str, Any] = {"choices": dict(choices or {}), "advanced": advanced}
    return Field(default, title=label, description=explanation, json_schema_extra=extra, **limits)


def choices_of(field: FieldInfo) -> dict[str, str]:
    """Each allowed value with its label; empty for a free field."""
    return _extra(field).get("choices", {})


def is_advanced(field: FieldInfo) -> bool:
    return _extra(field).get("advanced", False)


def _extra(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
