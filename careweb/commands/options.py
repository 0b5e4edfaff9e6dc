"""Makes command-line options from an engine's parameters."""

import argparse
import sys
from collections.abc import Collection
from typing import Any

from careweb.analyses.messages import flag_of
from mining.engines.parameters import Parameters, choices_of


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
            choices=list(choices_of(field)) or None,
            required=field.is_required(),
            default=argparse.SUPPRESS,
            help=explanation,
        )


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options that were given, as an analysis takes them. With no `--out`, it prints its table."""
    given = {name: value for name, value in vars(args).items() if value not in (None, []) or name == "result"}
    return {"out": sys.stdout.buffer} | given


def _as_typed(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, tuple) else value
