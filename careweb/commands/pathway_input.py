"""The options of the commands that are given a pathway."""

import argparse

MODEL_HELP = "A pathway as .json, .bpmn or .pnml"


def add_match_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--match", action="append", metavar="STEP=ACTIVITY", help="Another name for a step. May be repeated"
    )
