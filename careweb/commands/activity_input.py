"""Applies a command's `--activities` option to the log that it has read."""

import argparse
from pathlib import Path

from careweb.commands.output import note
from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog

PROPOSED = "proposed"


def add_activities_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--activities",
        type=lambda text: text if text == PROPOSED else Path(text),
        metavar=f"FILE|{PROPOSED}",
        help="Group activities by these settings, by a table of activity and group, or as Careweb proposes",
    )


def with_activities(log: EventLog, args: argparse.Namespace, *, with_members: bool = False) -> EventLog:
    """Return the log as grouped. A command that sets `draws_map` sees it as a pathway study would.

    It also sets `args.activity_settings`.
    """
    from mining.engines.logs.activities import grouping, proposal, tables, wording
    from mining.engines.logs.activities.settings import ActivitySettings

    if args.activities == PROPOSED:
        # A second log, such as one to train on, must get the steps of the first.
        settings = args.proposal = getattr(args, "proposal", None) or proposal.propose(log)
    else:
        try:
            settings = tables.read_settings(args.activities, ActivitySettings())
        except Refusal as error:
            raise Refusal(f"{args.activities}: {error}") from error
    for line in [*wording.check_fit(settings, log), *wording.in_words(settings, log)]:
        note(line)
    args.activity_settings = settings
    if settings.maps_show_firsts and getattr(args, "draws_map", False):
        settings = settings.at("first")
    return grouping.grouped(grouping.with_stays(log, settings), settings, with_members=with_members)
