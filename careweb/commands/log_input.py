"""The options for reading a command's files."""

import argparse
from pathlib import Path
from typing import Any

from careweb.analyses.calls import comma_separated
from careweb.analyses.logs import PROPOSED
from careweb.analyses.messages import flag_of
from careweb.analyses.sources import PLACEHOLDERS
from mining.engines.logs.readers.options import COLUMN_FIELDS, DAY_ORDERS, ReadOptions


def add_log_options(
    parser: argparse.ArgumentParser, *, with_activities: bool = True, activity_option: str = "activity"
) -> None:
    """Add the options of any LOG. The command adds the LOG argument itself."""
    group = parser.add_argument_group(
        "columns", 'Guessed from their names. Give "" for one that is not wanted.'
    )
    for field in COLUMN_FIELDS:
        _add(group, field, activity_option if field == "activity" else field)
    _add(group, "result", action="extend", type=comma_separated)
    _add_switch(group, "file_order")
    group = parser.add_argument_group("recipes", "How tables become a log. With none, Careweb proposes one.")
    group.add_argument("--recipe", type=Path, metavar="FILE", help="Follow this recipe")
    group.add_argument("--save-recipe", type=Path, metavar="FILE", help="Write the recipe that is followed")
    add_table_options(parser)
    if with_activities:
        parser.add_argument(
            "--activities",
            metavar=f"FILE|{PROPOSED}",
            help="Group activities by these settings, by a table of activity and group, or as proposed",
        )


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of any table, for commands whose files are not logs."""
    group = parser.add_argument_group("reading files")
    orders = group.add_mutually_exclusive_group()
    for order, example in DAY_ORDERS.items():
        orders.add_argument(f"--{order}-first", action="store_true", help=example)
    for field in PLACEHOLDERS:
        _add(group, field)
    _add_switch(group, "skip_bad_rows")


def _add(group: argparse._ArgumentGroup, field: str, name: str = "", **how: Any) -> None:
    about = ReadOptions.model_fields[field]
    explanation = f"{about.description} (default: {about.default})" if about.default else about.description
    group.add_argument(
        flag_of(name or field), metavar=PLACEHOLDERS.get(field, "COLUMN"), help=explanation, **how
    )


def _add_switch(group: argparse._ArgumentGroup, field: str) -> None:
    group.add_argument(flag_of(field), action="store_true", help=ReadOptions.model_fields[field].description)
