"""Makes command-line options from an engine's parameters."""

import argparse
from collections.abc import Collection
from typing import TypeVar, get_origin

from careweb.errors import Refusal
from mining.engines.parameters import InvalidParameter, Parameters, choices_of

P = TypeVar("P", bound=Parameters)


def add_options(
    parser: argparse._ActionsContainer, parameters: type[Parameters], leave_out: Collection[str] = ()
) -> None:
    """Add `--field-name` for each field. Values stay text until `parameters_from` checks them."""
    for name, field in parameters.model_fields.items():
        if name in leave_out:
            continue
        explanation = (field.description or "").replace("%", "%%")
        flag = flag_of(name)
        if field.annotation is bool:
            action = argparse.BooleanOptionalAction if field.default else "store_true"
            parser.add_argument(flag, action=action, default=argparse.SUPPRESS, help=explanation)
            continue
        if not field.is_required() and field.default not in (None, "", ()):
            explanation += f" (default: {_as_typed(field.default)})"
        parser.add_argument(
            flag,
            type=_comma_separated if get_origin(field.annotation) is tuple else str,
            choices=list(choices_of(field)) or None,
            required=field.is_required(),
            default=argparse.SUPPRESS,
            help=explanation,
        )


def parameters_from(args: argparse.Namespace, parameters: type[P], **overrides: object) -> P:
    given = {name: value for name, value in vars(args).items() if name in parameters.model_fields}
    try:
        return parameters.checked(given | overrides)
    except InvalidParameter as error:
        raise Refusal(f"{flag_of(error.field)}: {error}" if error.field else str(error)) from error


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_typed(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def _comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
