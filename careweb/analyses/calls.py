"""What every analysis does with its keywords, and with its refusals."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import tzinfo
from functools import wraps
from numbers import Number
from typing import Any, TypeVar, cast, get_args, get_origin

from careweb.analyses.messages import option
from careweb.analyses.outputs import check_outputs
from careweb.errors import InputError, Refusal
from mining.engines.parameters import InvalidParameter, Parameters

Function = TypeVar("Function", bound=Callable[..., Any])
P = TypeVar("P", bound=Parameters)
Options = Mapping[str, Any]  # A call's keywords. One that was not given is absent.


def analysis(keywords: type) -> Callable[[Function], Function]:
    """Make a function public: it checks its keywords, shows them in `help`, and raises only `InputError`.

    A keyword that is None counts as not given.
    """

    def decorate(function: Function) -> Function:
        *own, _ = inspect.signature(function).parameters.values()
        others = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in keywords.__annotations__
        ]
        signature = inspect.Signature([*(it.replace(annotation=it.empty) for it in own), *others])

        @wraps(function)
        def call(*arguments: object, **given: object) -> object:
            with as_input_errors(signature.parameters):
                _check_names(function.__name__, given, signature.parameters)
                check_outputs(signature.bind(*arguments, **given).arguments)
                required = {it.name for it in own}
                return function(
                    *arguments, **{k: v for k, v in given.items() if v is not None or k in required}
                )

        vars(call)["__signature__"] = signature
        return cast(Function, call)

    return decorate


@contextmanager
def as_input_errors(names: Collection[str] = ()) -> Iterator[None]:
    """Raise any refusal as an `InputError`, after the option at fault if that is one of `names`."""
    try:
        yield
    except (Refusal, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        field = error.field if isinstance(error, InvalidParameter) else ""
        raise InputError(f"{option(field)}: {error}" if field in names else str(error)) from None


def _check_names(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            from difflib import get_close_matches

            close = "".join(f" Did you mean {option(it)}?" for it in get_close_matches(name, known, 1))
            raise Refusal(f"{function} has no keyword {option(name)}.{close}")


def parameters_from(options: Options, parameters: type[P], **overrides: object) -> P:
    """Return an engine's parameters, from the options of the same names."""
    given = {
        name: _as_declared(options[name], field.annotation)
        for name, field in parameters.model_fields.items()
        if options.get(name) is not None and name not in overrides
    }
    try:
        return parameters.checked(given | overrides)
    except InvalidParameter as error:
        raise Refusal(f"{option(error.field)}: {error}" if error.field else str(error)) from error


def _as_declared(value: object, annotation: object) -> object:
    """Take a number or a zone for a text, and one text with commas for a list, as a command does."""
    kinds = [annotation] if get_origin(annotation) is tuple else [annotation, *get_args(annotation)]
    if any(get_origin(it) is tuple for it in kinds):
        return comma_separated(value) if isinstance(value, str) else texts(value)
    return str(value) if str in kinds and isinstance(value, Number | tzinfo) else value


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def several(value: object) -> list[Any]:
    """Return the values of an option that takes one or several."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return [] if value is None else [value]


def texts(value: object) -> list[str]:
    return [str(it) for it in several(value)]
