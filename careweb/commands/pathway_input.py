"""Reads the pathway that a command is given, and matches its steps with a log's names."""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path

from careweb.commands.log_input import refusals_about
from careweb.commands.output import note
from careweb.errors import Refusal
from mining.engines.pathways.document import MAX_BYTES
from mining.engines.pathways.formats.importing import imported
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.names import name_matches, renamed
from mining.engines.words import listed, quoted

MODEL_HELP = "A pathway as .json, .bpmn or .pnml"


def add_match_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--match", action="append", metavar="STEP=ACTIVITY", help="Another name for a step. May be repeated"
    )


def load_pathway(path: Path) -> Pathway:
    with refusals_about(path), path.open("rb") as file:
        pathway, notes = imported(file.read(MAX_BYTES + 1))
    for text in notes:
        note(f"{path.name}: {text}")
    return pathway


def with_names_of(
    pathway: Pathway, activities: Collection[str], given: Sequence[str] | None, holder: str = "the log"
) -> Pathway:
    """Rename steps as `--match` says, and where only the spelling differs. Name the other missing ones."""
    pathway = renamed(
        pathway, dict(_pair(text, pathway.activities, activities, holder) for text in given or ())
    )
    matches = name_matches(pathway.activities, activities)
    for step, activity, is_certain in (match for match in matches if match.activity):
        if is_certain:
            note(f"The step {quoted(step)} is taken to be {holder}'s {quoted(activity)}.")
        else:
            option = f"--match {step + '=' + activity!r}"
            note(f"{quoted(step)} is not in {holder}. If it is {quoted(activity)}, give {option}.")
    if missing := [match.step for match in matches if not match.activity]:
        note(f"Not in {holder}: {listed(missing)}. Give other names with --match STEP=ACTIVITY.")
    return renamed(pathway, {match.step: match.activity for match in matches if match.is_certain})


def _pair(text: str, steps: Collection[str], activities: Collection[str], holder: str) -> tuple[str, str]:
    """Split at the sign that has a step before it, since names may hold one too."""
    pairs = [(text[:at].strip(), text[at + 1 :].strip()) for at, sign in enumerate(text) if sign == "="]
    if not (pairs := [pair for pair in pairs if pair[0] in steps]):
        raise Refusal(
            f"--match: {quoted(text)} does not begin with a step and “=”. The steps: {listed(steps)}."
        )
    if not (known := [pair for pair in pairs if pair[1] in activities]):
        raise Refusal(f"--match: {holder} has no activity called {quoted(pairs[0][1])}.")
    return known[0]
