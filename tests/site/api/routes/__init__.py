"""Who may call each operation. Every module has `expectations(ward)`, from "method route" to `Call`."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module

AREAS = [module.name for module in pkgutil.iter_modules(__path__)]
USUAL_STATUS = {"get": 200, "post": 201, "put": 200, "patch": 200, "delete": 204}


@dataclass
class Call:
    """A request that succeeds for these roles."""

    roles: set[str]
    arguments: list = field(default_factory=list)
    body: dict | None = None
    shows_patients: bool = False
    foreign_body: bool = False  # The body, not the address, names something of the hospital's.
    status: int | None = None  # If it is not the usual one of its method.
    writes: bool = True  # Unless it is a GET.
    prepare: Callable = lambda member: None  # Brings about the state that the operation needs.


def expectations(area, ward):
    return import_module(f"{__name__}.{area}").expectations(ward)
