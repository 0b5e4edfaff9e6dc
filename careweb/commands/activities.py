"""`careweb activities LOG`: writes the activity settings that Careweb proposes for a log."""

import argparse
from pathlib import Path

from careweb.analyses.logs import load_log
from careweb.analyses.messages import note
from careweb.commands.log_input import add_log_options
from careweb.commands.output import add_out_option, write_text
from mining.engines.logs.activities.proposal import propose
from mining.engines.logs.activities.wording import in_words


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, nargs="+", metavar="LOG", help="As for `read`")
    add_out_option(parser)
    parser.epilog = (
        "The output is JSON. Correct it, then give it to --activities or to a log's Activities page."
    )
    add_log_options(parser, with_activities=False)


def run(args: argparse.Namespace) -> None:
    log = load_log(args.log, vars(args), event_attributes=True).log
    settings = propose(log)
    for line in in_words(settings, log) or ["This log needs no activity settings."]:
        note(line)
    write_text(settings.as_text(), args.out)
