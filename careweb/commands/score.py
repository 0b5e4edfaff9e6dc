"""`careweb score`: scores a pathway against another by the paper's Eff and CfRU."""

import argparse
import json
from pathlib import Path

from careweb.analyses.pathways import model_of, with_names_of
from careweb.commands.output import add_out_option, write_text
from careweb.commands.pathway_input import add_match_option
from mining.engines.pathways.scores import compared


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="The inferred pathway")
    parser.add_argument("original", type=Path, metavar="ORIGINAL", help="The pathway that it should recover")
    parser.add_argument("--ignore-guards", action="store_true", help="A choice counts whatever its guards")
    add_match_option(parser)
    add_out_option(parser)


def run(args: argparse.Namespace) -> None:
    model = model_of(args.model)
    original = with_names_of(model_of(args.original), model.activities, args.match, "the model")
    score = compared(model, original, with_guards=not args.ignore_guards)
    write_text(json.dumps(score.as_json(), ensure_ascii=False, indent=1) + "\n", args.out)
