"""`careweb pathway`: infers the pathway that a log follows."""

import argparse
from pathlib import Path

from careweb.commands.log_input import add_log_options, load_log
from careweb.commands.options import add_options, parameters_from
from careweb.commands.output import note, write_bytes
from careweb.errors import Refusal
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import DENOISED_DETAIL, FULL_DETAIL, Views
from mining.engines.pathways.drawing.heat import MEASURES, picture
from mining.engines.pathways.formats.export import MEDIA_TYPES, exported
from mining.engines.words import percent

AUTOMATIC = "auto"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="Ends in .json, .svg, .pnml or .bpmn"
    )
    parser.add_argument(
        "--detail",
        choices=[AUTOMATIC, *map(str, range(1, FULL_DETAIL + 1))],
        help=f"{AUTOMATIC} is the pathway without its noise. Levels go from 1, the main route, to "
        f"{FULL_DETAIL}, which every case fits (default: {FULL_DETAIL}; for .svg, as a study opens)",
    )
    parser.add_argument("--heat", choices=MEASURES, default="patients", help="The figures on an .svg")
    add_options(parser, PathwayParameters)
    add_log_options(parser)
    parser.set_defaults(draws_map=True, activity_settings=ActivitySettings())


def run(args: argparse.Namespace) -> None:
    extension = args.out.suffix.lower().removeprefix(".")
    if extension not in MEDIA_TYPES:
        raise Refusal(
            f"--out: the name must end in .json, .svg, .pnml or .bpmn, and {args.out.name} does not."
        )
    parameters = parameters_from(args, PathwayParameters)
    log = load_log(args.log, args)
    settings = args.activity_settings
    views = Views(Miner(log, parameters, settings.kept_on_maps, settings.stay_ends))
    if args.detail == AUTOMATIC:
        detail = views.automatic
    else:
        detail = int(args.detail or (views.opening if extension == "svg" else FULL_DETAIL))
    pathway = views.at(detail)
    write_bytes(
        picture(pathway, log, args.heat).encode() if extension == "svg" else exported(pathway, extension),
        args.out,
    )
    size = f"{len(pathway.steps):,} steps and {len(pathway.transitions):,} transitions"
    note(f"Wrote {args.out}: {size}, at detail {detail} of {FULL_DETAIL}.")
    if detail == DENOISED_DETAIL and views.denoised:
        note(f"It leaves out {percent(views.denoised.wrong_share)} of cases as noise.")
    elif args.detail == AUTOMATIC and detail != FULL_DETAIL:
        note("The cases vary too much to tell noise from care, so this shows only the usual care.")
