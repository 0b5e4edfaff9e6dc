"""What a recipe's steps did with the rows, and a preview's data. Plain, and imports no polars."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from mining.engines.logs.readers.preview_schema import PreviewProblem


class _Report(BaseModel):
    model_config = ConfigDict(defer_build=True)


class StepCount(_Report):
    """What one step did with a table's rows: `used`, `left_out` and `unlinked` add up to `rows`."""

    table: str
    kind: Literal["events", "attributes", "lookup"]
    index: int = 0  # Its place among the table's `events`.
    title: str
    rows: int
    used: int
    left_out: dict[str, int] = {}  # By reason, in words that follow a number: "with no time".
    unlinked: int = 0

    @property
    def summary(self) -> str:
        """Return the counts as in "120 used, 4 left out (4 with no time), 5 not linked to a case"."""
        parts = [f"{self.used:,} used"]
        if self.left_out:
            reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
            parts.append(f"{sum(self.left_out.values()):,} left out ({reasons})")
        if self.unlinked:
            parts.append(f"{self.unlinked:,} not linked to a case")
        return ", ".join(parts)


class TablePreview(_Report):
    """A table of the recipe, as the files have it."""

    name: str
    files: list[str]
    row_count: int  # Of the whole files.
    columns: list[str]
    rows: list[list[str]]  # The first few.
    time_columns: list[str] = []  # Those that hold dates or times of day.
    value_counts: dict[str, dict[str, int]] = {}  # In the whole files, for each column that has few values.


class CasePreview(_Report):
    """One case, with every event that the whole files give it."""

    case: str
    attributes: dict[str, str]
    events: list[dict[str, str]]  # activity, start, end, result, resource, table


class RecipePreview(_Report):
    """What a recipe makes of an extract."""

    tables: list[TablePreview]
    problem: PreviewProblem | None = None
    # The recipe links tables in a way that the extract was not drawn for. Draw another to see a case.
    needs_extract: bool = False
    cases: list[str] = []  # Those that can be shown.
    shown: CasePreview | None = None
    # Whether the extract holds every row. Otherwise the rest is empty, and only a full read can count.
    is_whole: bool = False
    steps: list[StepCount] = []
    case_count: int | None = None
    event_count: int | None = None
    activity_count: int | None = None
    notes: list[str] = []
