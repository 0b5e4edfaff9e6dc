"""Answers from a hospital's event logs: `read`, `detect`, `pathway`, `conform`, `indicator` and `patterns`.

They take paths, or pandas or polars frames, and need no server. Each is imported at its first use, so that
commands start fast.
"""

from careweb.errors import InputError, InputWarning

TYPE_CHECKING = False  # Importing `typing` for it would take longer than all the rest.
if TYPE_CHECKING:
    from careweb.analyses.anomalies import detect
    from careweb.analyses.conformance import conform
    from careweb.analyses.discovery import pathway
    from careweb.analyses.indicators import indicator
    from careweb.analyses.logs import read
    from careweb.analyses.pathways import Pathway
    from careweb.analyses.patterns import patterns
else:
    _MODULES = {
        "Pathway": "pathways",
        "conform": "conformance",
        "detect": "anomalies",
        "indicator": "indicators",
        "pathway": "discovery",
        "patterns": "patterns",
        "read": "logs",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module 'careweb' has no attribute {name!r}")
        return getattr(import_module(f"careweb.analyses.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = "0.2.0"
__all__ = [
    "InputError",
    "InputWarning",
    "Pathway",
    "conform",
    "detect",
    "indicator",
    "pathway",
    "patterns",
    "read",
]
