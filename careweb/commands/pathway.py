"""`careweb pathway`: infers the pathway that a log follows."""

import argparse
from pathlib import Path

from careweb.commands.log_input import add_log_options, load_log
from careweb.commands.options import add_options, parameters_from
from careweb.commands.output import note
from careweb.errors import Refusal
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import FULL_DETAIL, at_detail, default_view, views
from mining.engines.pathways.drawing.heat import MEASURES, picture
from mining.engines.pathways.formats.export import MEDIA_TYPES, exported


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="Ends in .json, .svg, .pnml or .bpmn"
    )
    parser.add_argument(
        "--detail",
        type=int,
        choices=range(1, FULL_DETAIL + 1),
        help=f"From 1, the main route, to {FULL_DETAIL}, which every case fits "
        f"(default: {FULL_DETAIL}; for .svg, the highest that is easy to read)",
    )
    parser.add_argument("--heat", choices=MEASURES, default="patients", help="The figures on an .svg")
    add_options(parser, PathwayParameters)
    add_log_options(parser)
    parser.set_defaults(draws_map=True, kept_on_maps=())


def run(args: argparse.Namespace) -> None:
    extension = args.out.suffix.lower().removeprefix(".")
    if extension not in MEDIA_TYPES:
        raise Refusal(
            f"--out: the name must end in .json, .svg, .pnml or .bpmn, and {args.out.name} does not."
        )
    parameters = parameters_from(args, PathwayParameters)
    log = load_log(args.log, args)
    miner = Miner(log, parameters, args.kept_on_maps)
    if extension == "svg" and not args.detail:
        detail, pathway = default_view(views(miner))
    else:
        detail = args.detail or FULL_DETAIL
        pathway = at_detail(miner, detail)
    args.out.write_bytes(
        picture(pathway, log, args.heat).encode() if extension == "svg" else exported(pathway, extension)
    )
    size = f"{len(pathway.steps):,} steps and {len(pathway.transitions):,} transitions"
    note(f"Wrote {args.out}: {size}, at detail {detail} of {FULL_DETAIL}.")
