"""The clinical records read from an OMOP or FHIR export, in one form for both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.free_text import MIN_CASES_OF_A_CODE, holds_date, is_free_text
from mining.engines.logs.measurements import UNIT
from mining.engines.logs.readers.input_files import Format
from mining.engines.logs.readers.tables import Table

COLUMNS = ("patient", "visit", "activity", "start", "end", "result", "resource", "kind", "code", "unit")
ORDERED = "Ordered: "  # Before the name of what was only asked for.
# The systems of codes that mean something to Careweb. TEXT stands for a name that has no code.
ATC, ICD_9, ICD_10, OMOP, TEXT = "ATC", "ICD9", "ICD10", "OMOP", "TEXT"
# OMOP's inpatient visit, emergency room and inpatient visit, and inpatient hospital.
INPATIENT_VISITS = ("9201", "262", "8717")
_MAX_NAME_LENGTH = 200
_MAX_PLAIN_LENGTH = 20
_AMOUNT = r"^[<>=]{0,2}[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+|-[0-9.]+)?$"


class Coding(NamedTuple):
    system: str
    code: str
    label: str | None = None


class Concept(NamedTuple):
    """What a record is about."""

    main: Coding | None  # The one code that stands for it.
    codings: tuple[Coding, ...]  # All that the record has.


@dataclass(frozen=True, eq=False)
class ClinicalRecords:
    """The events of an OMOP or FHIR export, and what claims need beside them."""

    events: Table  # COLUMNS, then what is known of the patient.
    # For each event: `concept`, an index into `concepts`, and `supply`.
    # From FHIR also `id`, and the `request` it fills.
    details: pl.DataFrame = field(default_factory=pl.DataFrame)
    concepts: Sequence[Concept] = ()
    # The rest are text.
    people: pl.DataFrame = field(default_factory=pl.DataFrame)  # patient, born, sex
    stays: pl.DataFrame = field(default_factory=pl.DataFrame)  # patient, start, end, visit; if inpatient
    # Only OMOP has these.
    ingredients: pl.DataFrame = field(default_factory=pl.DataFrame)  # drug, ingredient
    periods: pl.DataFrame = field(default_factory=pl.DataFrame)  # patient, start, end
    ancestors: pl.DataFrame = field(default_factory=pl.DataFrame)  # code, parent, label, atc (of the parent)


def is_event_table(columns: Sequence[str]) -> bool:
    """Tell whether these are the columns of the table that an OMOP or FHIR export becomes."""
    return tuple(columns[: len(COLUMNS)]) == COLUMNS


def texts_to_show(uses: pl.DataFrame) -> set[str]:
    """Return each `text` that cannot name a `patient`: several share it, or it is a measurement or a yes."""
    uses = uses.filter(pl.col("text").str.len_chars() <= _MAX_NAME_LENGTH)
    counts = uses.group_by("text").agg(is_shared=pl.col("patient").n_unique() >= MIN_CASES_OF_A_CODE)
    counts = counts.filter(pl.col("is_shared") | (pl.col("text").str.len_chars() <= _MAX_PLAIN_LENGTH))
    return {
        text
        for text, is_shared in counts.rows()
        if not is_free_text(text, ()) or (is_shared and not holds_date(text))
    }


def code_as_result(code: str) -> str:
    """Return a code that has no name, so that it cannot be taken for a number."""
    return f"code {code}" if code[0].isdigit() else code


def build_event_table(
    format: Format,
    parts: Sequence[pl.DataFrame],
    people: pl.DataFrame,
    notes: Sequence[str],
) -> Table:
    """Join the parts into one table. Each has COLUMNS, `file`, `row`, `overlong` and `is_typed`."""
    count = sum(part.height for part in parts)
    if not count:
        advice = "Add its visits, conditions, drugs, procedures or measurements."
        reasons = [note for note in notes if note.startswith("Left out")]
        raise Refusal(" ".join([f"The {format.upper()} export holds no events.", *reasons, advice]))
    limits.check(count, limits.ROWS, "rows or events")
    rows = pl.concat(parts, how="diagonal_relaxed")
    events = _with_units(rows.select(COLUMNS))
    typed = events["result"].filter(rows["is_typed"])
    events = events.join(
        people.unique("patient", keep="last"), on="patient", how="left", maintain_order="left"
    )
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in sorted(events["kind"].value_counts().rows()))
    return Table(
        events,
        rows["row"],
        rows["overlong"],
        format,
        notes=[f"Read as {format.upper()}: {kinds}.", *notes],
        files=rows["file"],
        roles={"case": "patient"},  # Not every event belongs to a visit.
        typed_numbers=frozenset(typed.filter(typed.str.contains(".", literal=True)).unique()),
    )


def _with_units(events: pl.DataFrame) -> pl.DataFrame:
    """Write each number with its unit.

    A unit that is not known would make it text. It goes in the activity's name, if the test has several.
    """
    units = events["unit"].unique().drop_nulls()
    if units.is_empty():
        return events
    result, unit, activity = pl.col("result"), pl.col("unit"), pl.col("activity")
    is_amount = result.str.contains(_AMOUNT) & unit.is_not_null()
    is_known = unit.is_in([name for name in units if re.fullmatch(UNIT, name, re.IGNORECASE)])
    is_apart = is_amount & ~is_known & (unit.filter(is_amount).n_unique().over("activity") > 1)
    return events.with_columns(
        activity=pl.when(is_apart).then(activity + " (" + unit.str.head(40) + ")").otherwise(activity),
        result=pl.when(is_amount & is_known).then(result + " " + unit).otherwise(result),
    )
