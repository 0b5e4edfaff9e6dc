"""The clinical records read from an OMOP or FHIR export, in one form for both."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import Format
from mining.engines.logs.readers.tables import Table

COLUMNS = ("patient", "visit", "activity", "start", "end", "result", "resource", "kind", "code", "unit")
ORDERED = "Ordered: "  # Before the name of what was only asked for.


@dataclass(frozen=True, eq=False)
class ClinicalRecords:
    """The events of an OMOP or FHIR export, with any observation periods and vocabulary."""

    events: Table  # COLUMNS, then what is known of the patient.
    # The rest matters only to claims, and only OMOP has it. All are text.
    periods: pl.DataFrame = field(default_factory=pl.DataFrame)  # patient, start, end
    concepts: pl.DataFrame = field(default_factory=pl.DataFrame)  # code, label, vocabulary, own_code
    ancestors: pl.DataFrame = field(default_factory=pl.DataFrame)  # code, parent


def build_event_table(
    format: Format, parts: Sequence[pl.DataFrame], people: pl.DataFrame, notes: Sequence[str]
) -> Table:
    """Join the parts into one table. Each has COLUMNS, and each row's `file`, `row` and `overlong`."""
    count = sum(part.height for part in parts)
    if not count:
        raise Refusal(
            f"The {format.upper()} export holds no events. "
            "Add its visits, conditions, drugs, procedures or measurements."
        )
    limits.check(count, limits.ROWS, "rows or events")
    rows = pl.concat(parts, how="diagonal_relaxed")
    start, end = pl.col("start"), pl.col("end")
    # An end known only by its day would come before a start later on that day.
    is_vague = (end.str.len_bytes() <= 10) & start.str.starts_with(end) & (start != end)
    events = rows.select(COLUMNS).with_columns(end=pl.when(is_vague).then(None).otherwise(end))
    events = events.join(
        people.unique("patient", keep="last"), on="patient", how="left", maintain_order="left"
    )
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in sorted(events["kind"].value_counts().rows()))
    found = f"Read as {format.upper()}: {kinds}."
    return Table(
        events,
        rows["row"],
        rows["overlong"],
        format,
        notes=[found, *notes],
        files=rows["file"],
        roles={"case": "patient"},
    )
