"""The cases that emerging patterns set against the rest, from a file."""

from pathlib import Path

from mining.engines.logs.columns import guess_column, required_column
from mining.engines.logs.faults import Faults
from mining.engines.logs.synonyms import CASE
from mining.engines.logs.tables import read_table

_MARKS = ["flagged", "anomalous", "in group"]


def read_case_list(path: Path) -> set[str]:
    """Every case listed or, where a column marks each with 1 or 0, those marked 1."""
    table = read_table(path, names=[*CASE, *_MARKS], header=True)
    cases = table.frame[required_column(table.columns, CASE, "case")]
    if name := guess_column(table.columns, _MARKS):
        marks, faults = table.frame[name].str.to_lowercase(), Faults(table)
        faults.add(~marks.is_in(["0", "1", "false", "true", "no", "yes"]), f"“{name}” is neither 1 nor 0")
        faults.refuse_unless(False)
        cases = cases.filter(marks.is_in(["1", "true", "yes"]))
    return set(cases.drop_nulls())
