"""An engine's parameters, declared and checked once. Forms and command options are made from them."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from careweb.errors import Refusal

AS_A_FRACTION = " A fraction: 0.05 is 5%."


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
    """Declare a field. `...` as the default makes it required; forms fold the advanced ones away."""
    extra: dict[str, Any] = {"choices": dict(choices or {}), "advanced": advanced}
    return Field(default, title=label, description=explanation, json_schema_extra=extra, **limits)


def share(default: float | None, label: str, explanation: str, **limits: Any) -> Any:
    """Declare a fraction of 1. Forms take it as a percentage, so the explanation gives no figure."""
    field = parameter(default, label, explanation + AS_A_FRACTION, **limits)
    _extra(field)["share"] = True
    return field


def choices_of(field: FieldInfo) -> dict[str, str]:
    """Return each allowed value with its label, or nothing for a free field."""
    return _extra(field).get("choices", {})


def is_advanced(field: FieldInfo) -> bool:
    return _extra(field).get("advanced", False)


def is_share(field: FieldInfo) -> bool:
    return _extra(field).get("share", False)


def percent_text(fraction: float) -> str:
    """Write a fraction as a number of percent, without rounding: 0.07 is "7", not "7.000000000000001"."""
    return f"{Decimal(repr(fraction)).scaleb(2):f}"


def _extra(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
