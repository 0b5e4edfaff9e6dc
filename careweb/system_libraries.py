"""Checks for the libraries that pygraphviz's Linux wheels need and a minimal server lacks."""

from importlib import import_module

from careweb.errors import Refusal

DEBIAN_PACKAGES = "libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1"  # Also in ./run and the Dockerfile.
FEDORA_PACKAGES = "expat glib2 libX11 libXext libXrender"


def check() -> None:
    import_module("pyexpat")  # First, for the reason in pathways/diagram.py.
    try:
        import_module("pygraphviz")
    except ImportError as error:
        raise Refusal(
            f"Pathways cannot be drawn: {error}. Install what is missing with one of these:\n"
            f"  sudo apt-get install {DEBIAN_PACKAGES}\n  sudo dnf install {FEDORA_PACKAGES}"
        ) from None
