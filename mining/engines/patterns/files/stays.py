"""Dates the diagnoses that have no date of their own, from the table of their hospital stays."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.columns import guess_column
from mining.engines.logs.readers.input_files import Files, open_files
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.synonyms import STAY
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.patterns.files.roles import ROLES
from mining.engines.progress import Progress, silent
from mining.engines.words import listed, quoted

_DATE = ROLES["diagnoses"].required["date"]
_DISCHARGE = ROLES["diagnoses"].optional["discharge"]
_PATIENT = [name for name in ROLES["diagnoses"].required["patient"] if name != "id"]  # Which may be the stay.


class StaysNeeded(Refusal):
    def __init__(self) -> None:
        super().__init__(
            "The diagnoses have a stay but no date. Give them together with the table of stays, "
            "such as MIMIC’s ADMISSIONS."
        )


def read_diagnoses(
    path: Files, options: TableOptions, progress: Progress = silent, *, names: Collection[str] = ()
) -> Table:
    """Read diagnoses as `read_table` does. Of two files, the one with dates dates the other's stays."""
    sources = open_files(path, progress)
    if len(sources) <= 2:
        tables = [parse_table(source, options, progress, names=[*names, *STAY]) for _, source in sources]
        if len(tables) == 1:
            return tables[0]
        diagnoses, stays = sorted(tables, key=_has_dates)
        if lacks_dates(diagnoses) and _stay(stays) and _has_dates(stays):
            return _dated(diagnoses, stays)
    raise Refusal(
        f"Give one table of diagnoses, not {listed(name for name, _ in sources)}. Only diagnoses with no "
        "date go with a second file: that of their stays, where both have a column such as “stay id”."
    )


def lacks_dates(table: Table) -> bool:
    """Return whether a table has no dates but has stays, whose table could give them."""
    return bool(_stay(table)) and not _has_dates(table)


def _stay(table: Table) -> str | None:
    return guess_column(table.columns, STAY)


def _has_dates(table: Table) -> bool:
    return guess_column(table.columns, _DATE) is not None


def _dated(diagnoses: Table, stays: Table) -> Table:
    date = guess_column(stays.columns, _DATE) or ""
    # Some systems number each patient's stays from 1.
    own, theirs = (
        {"stay": _stay(table), "patient": guess_column(table.columns, _PATIENT)}
        for table in (diagnoses, stays)
    )
    keys = [key for key in own if own[key] and theirs[key]]
    taken = {"date": date}
    if discharge := guess_column(stays.columns, _DISCHARGE):
        taken["discharge"] = discharge
    dates = stays.frame.select(**taken, **{key: theirs[key] for key in keys}).drop_nulls(["date", *keys])
    dates = dates.unique(["date", *keys], keep="first", maintain_order=True)
    for stay in dates.filter(pl.struct(keys).is_duplicated())["stay"].head(1):
        raise Refusal(f"The stay {quoted(stay)} has two dates in {quoted(date)}. Keep one row a stay.")
    wanted = diagnoses.frame.select(**{key: own[key] for key in keys})
    found = wanted.join(dates, on=keys, how="left", maintain_order="left")
    return replace(diagnoses, frame=diagnoses.frame.with_columns(found.select(*taken).rename(taken)))
