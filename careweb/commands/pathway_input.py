"""Reads the pathway that a command is given."""

from pathlib import Path

from careweb.commands.log_input import refusals_about
from mining.engines.pathways.document import MAX_BYTES, from_json
from mining.engines.pathways.model import Pathway


def load_pathway(path: Path) -> Pathway:
    with refusals_about(path), path.open("rb") as file:
        return from_json(file.read(MAX_BYTES + 1))
