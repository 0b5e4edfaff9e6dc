"""Reads the list of cases that emerging patterns set against the rest."""

from careweb.errors import Refusal
from mining.engines.anomaly.labels import ANOMALOUS, FLAGGED, LabelOptions, read_labels
from mining.engines.logs.readers.columns import guess_column, required_column
from mining.engines.logs.readers.input_files import Files
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.synonyms import CASE
from mining.engines.logs.readers.tables import read_table

_MARKS = [*FLAGGED, *ANOMALOUS, "in group"]


def read_case_list(path: Files, options: TableOptions) -> set[str]:
    """Return every case listed or, if a column marks each with 1 or 0, those marked 1."""
    table = read_table(path, options, names=[*CASE, *_MARKS], header=True)
    case = required_column(table.columns, CASE, "case")
    cases = set(table.frame[case].drop_nulls())
    if mark := guess_column(table.columns, _MARKS):
        reading = options.model_dump(include=set(TableOptions.model_fields))
        marks = read_labels(path, LabelOptions(**reading, case=case, anomalous=mark)).anomalous
        cases = {name for name, is_marked in marks.items() if is_marked}
    if not cases:
        raise Refusal("The file names no case, or marks none with 1, so the group would be empty.")
    return cases
