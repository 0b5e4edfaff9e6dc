"""Finds what the features declare. A feature is a folder of `mining` that is in INSTALLED_APPS."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from django.apps import apps
from django.utils.module_loading import module_has_submodule


@cache
def declared(module: str, name: str) -> list[Any]:
    """Return `name` from each feature's `module` that has it, in the order of INSTALLED_APPS."""
    features = [app for app in apps.get_app_configs() if app.name.startswith("mining.")]
    found = [
        import_module(f"{it.name}.{module}") for it in features if module_has_submodule(it.module, module)
    ]
    return [getattr(it, name) for it in found if hasattr(it, name)]


def hooks(name: str) -> list[Callable[..., Any]]:
    """Return the functions of this name in the features' `hooks` modules.

    This is how a feature adds to the page or the work of one below it, which cannot import it.
    """
    return declared("hooks", name)


def page_context(hook: str, *arguments: object) -> dict[str, object]:
    """Gather the template context that the features add to a page."""
    return {key: value for add in hooks(hook) for key, value in add(*arguments).items()}
