"""Follows a recipe: reads its tables one at a time, runs their steps, and builds the log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.event_log import EventLog, Precision
from mining.engines.logs.readers.log_builder import ATTRIBUTE, SOURCE_TABLE, Events, build_log
from mining.engines.logs.readers.refusals import MAX_LISTED_ROWS, BadRow
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.standards.clinical_records import is_event_table
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.attributes import CaseAttributes
from mining.engines.logs.recipes.cases import Cases, as_numbers
from mining.engines.logs.recipes.cells import CellReader
from mining.engines.logs.recipes.event_steps import StepRun
from mining.engines.logs.recipes.linked_table import LinkedTable
from mining.engines.logs.recipes.lookups import JoinedTables
from mining.engines.logs.recipes.recipe import EventStep, Recipe
from mining.engines.logs.recipes.reports import StepCount
from mining.engines.logs.recipes.stays import NEVER, Stays
from mining.engines.logs.recipes.table_files import naming
from mining.engines.parameters import InvalidParameter
from mining.engines.progress import Progress, silent
from mining.engines.words import counted, quoted


@dataclass
class LostRows:
    """The rows that cannot be read: the first of them, and the case of each by its cause."""

    count: int = 0
    first: list[BadRow] = field(default_factory=list)
    first_cases: list[str] = field(default_factory=list)
    reversed: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)

    def add(self, errors: RowErrors, cases_of: Callable[[np.ndarray], list[str]]) -> None:
        if not errors.count and not errors.placeholders.any():
            return
        room = MAX_LISTED_ROWS - len(self.first)
        self.count += errors.count
        self.first += errors.first_rows()[:room]
        self.first_cases += cases_of(errors.listed[:room])
        self.reversed += cases_of(np.flatnonzero(errors.reversed))
        self.unreadable += cases_of(np.flatnonzero(~errors.good & ~errors.reversed & ~errors.placeholders))
        self.placeholders += cases_of(np.flatnonzero(errors.placeholders))


@dataclass(frozen=True, eq=False)
class Built:
    log: EventLog | None  # None if no row gave an event.
    steps: list[StepCount]
    notes: list[str]
    lost: LostRows


def build(
    recipe: Recipe,
    read: Callable[[str], Table],
    reader: CellReader,
    progress: Progress = silent,
    *,
    event_attributes: bool = False,
) -> Built:
    """Build the log of the rows that can be read. `read` gives the table of a name."""
    recipe.check_complete()
    builder = _Builder(recipe, reader, event_attributes)
    tables = JoinedTables(recipe, read)
    used = [
        table.name for table in recipe.tables if table.gives_something and table.name != recipe.case_table
    ]
    used.sort(key=lambda name: not recipe.table(name).events)  # Attributes are of cases that have events.
    used[:0] = filter(None, [recipe.case_table])
    for done, name in enumerate(used):
        progress(0.8 * done / len(used), "Reading events" if len(used) == 1 else f"Reading {quoted(name)}")
        builder.add(name, tables.get(name))
    for name, table in tables.looked_up():
        if name not in used:
            builder.notes += table.notes
            builder.lost.add(RowErrors(table), lambda rows: [""] * len(rows))
    progress(0.8, "Ordering events")
    return Built(builder.log(), [*builder.steps, *tables.reports()], builder.notes, builder.lost)


class _Builder:
    def __init__(self, recipe: Recipe, reader: CellReader, event_attributes: bool) -> None:
        self.recipe, self.reader, self.event_attributes = recipe, reader, event_attributes
        self.cases, self.attributes = Cases(exact_keys=len(recipe.tables) == 1), CaseAttributes(reader)
        self.parts: list[Events] = []
        self.steps: list[StepCount] = []
        self.notes: list[str] = []
        self.lost, self.event_count = LostRows(), 0

    def add(self, name: str, table: Table) -> None:
        with naming([] if table.files is None or table.roles else table.files.unique(maintain_order=True)):
            linked = LinkedTable(self.recipe, name, table, self.cases)
            self.notes += table.notes
            self._note(name, linked.notes)
            runs = self._run_steps(linked)
            self._keep_events(linked, runs)
            if linked.wanted.attributes:
                counts = self.attributes.add_named(linked)
                self.steps.append(counts.report(table=name, kind="attributes", title="Attributes"))
        ids = self.cases.ids
        self.lost.add(
            linked.errors, lambda rows: ids.gather(linked.case.gather(rows)).fill_null("").to_list()
        )

    def log(self) -> EventLog | None:
        if not self.parts:
            return None
        starts = self._starts() if self.attributes.has_ages else pl.Series(dtype=pl.Int64)
        attributes = self.attributes.by_case(len(self.cases), starts, self.notes)
        log = build_log(self.parts, self.cases.ids, attributes, self.reader.options.timezone, self.notes)
        if self.recipe.case_table and (empty := len(self.cases) - log.case_count):
            self.notes.append(f"Left out {counted(empty, 'case')} with no events.")
        return log

    def _run_steps(self, linked: LinkedTable) -> list[StepRun]:
        """Run a table's steps. In the table of cases, those held to the stay wait until it is known."""
        steps, name = linked.wanted.events, linked.wanted.name
        runs: dict[int, StepRun] = {}
        if name == self.recipe.case_table:
            for index, step in enumerate(steps):
                if step.within_days is None and not step.drop_stray_ends:
                    runs[index] = self._run(linked, index, runs)
            self.cases.stays = self._stays(linked, list(runs.values()))
        for index, step in enumerate(steps):
            runs[index] = runs.get(index) or self._run(linked, index, runs)
            self.steps.append(
                runs[index].counts.report(table=name, kind="events", index=index, title=step.title)
            )
            self._note(name, runs[index].notes, step if len(steps) > 1 else None)
        return [runs[index] for index in range(len(steps))]

    def _run(self, linked: LinkedTable, index: int, runs: dict[int, StepRun]) -> StepRun:
        steps, earlier = linked.wanted.events, None
        for place, run in runs.items():
            shares_date = steps[index].start_clock and steps[place].start == steps[index].start
            if place < index and shares_date and run.rows.height:
                rows = run.table_rows()
                times = rows["start"].clear(linked.table.frame.height).scatter(rows["index"], rows["start"])
                earlier = (
                    times if earlier is None else pl.select(pl.max_horizontal(earlier, times)).to_series()
                )
        run = StepRun(linked, steps[index], self.reader, earlier)
        self.event_count += run.frame.height
        limits.check(self.event_count, limits.ROWS, "rows or events")
        return run

    def _keep_events(self, linked: LinkedTable, runs: Sequence[StepRun]) -> None:
        wanted, varying = linked.wanted, []
        if wanted.other_columns and any(run.rows.height for run in runs):
            # A status says something of an event even where it chooses the rows.
            taken = {wanted.case, *(column for step in wanted.events for column in step.columns)}
            others = [column for column in linked.table.columns if column not in taken]
            if others:
                rows = pl.concat([run.table_rows() for run in runs if run.rows.height])
                varying = self.attributes.add_constant(linked, others, rows)
                if "patient" in varying and is_event_table(wanted.columns):
                    # One row with another patient must not leave every visit of the export without one.
                    named = rows.filter(linked.table.frame["patient"].gather(rows["index"]).is_not_null())
                    firsts = named.filter(pl.col("case").is_first_distinct())
                    self.attributes.add_constant(linked, ["patient"], firsts)
        has_sources = self.event_attributes and sum(bool(table.events) for table in self.recipe.tables) > 1
        for step, run in zip(wanted.events, runs, strict=True):
            if not run.frame.height:
                continue
            attributes = [*step.attributes, *varying] if self.event_attributes else []
            frame, names = run.events(attributes, self.event_attributes)
            if has_sources:
                frame = frame.with_columns(pl.lit(0, pl.Int32).alias(ATTRIBUTE + SOURCE_TABLE))
                names[ATTRIBUTE + SOURCE_TABLE] = pl.Series([wanted.name])
            self.parts.append(Events(frame, names))

    def _stays(self, linked: LinkedTable, runs: Sequence[StepRun]) -> Stays | None:
        if not self.recipe.stay or not linked.table.frame.height:
            return None
        # A step that uses these columns reports their bad cells.
        errors = RowErrors(linked.table, keeps_reversed=True)
        times = self.reader.times(linked.table, self.recipe.stay, errors, [])
        end = self.reader.last_instants(times.end, times.precision, Precision.DATE_END)
        case = linked.case.set(~pl.Series(linked.counts.used), None)
        admitted = self._extreme(np.minimum, NEVER, [(case, times.start)])
        starts, ends = [(case, times.start)], [(case, end.fill_null(NEVER))]
        for events in (run.frame for run in runs if run.frame.height):
            starts.append((events["case"], events["start"]))
            for name, bit in (("start", Precision.DATE_START), ("end", Precision.DATE_END)):
                # A date on the stay's last day says nothing against the time at which it ended.
                ends.append((events["case"], events[name].set(events["precision"] & bit.value > 0, None)))
        start, end_of_stay = self._extreme(np.minimum, NEVER, starts), self._extreme(np.maximum, -NEVER, ends)
        return Stays(admitted, start, end_of_stay, as_numbers(self.cases.patient_of_case))

    def _starts(self) -> pl.Series:
        """Return when each stay started, or else the time of its first event."""
        first = np.full(len(self.cases), NEVER) if self.cases.stays is None else self.cases.stays.admitted
        if (first == NEVER).any():
            times = [(part.frame["case"], part.frame["start"]) for part in self.parts]
            first = np.where(first == NEVER, self._extreme(np.minimum, NEVER, times), first)
        return pl.Series(first).set(pl.Series(first == NEVER), None)

    def _extreme(
        self, choose: np.ufunc, initial: int, times: list[tuple[pl.Series, pl.Series]]
    ) -> np.ndarray:
        """Return each case's earliest or latest time, from pairs of cases and times."""
        found = np.full(len(self.cases), initial)
        for case, time in times:
            known = pl.DataFrame({"case": case, "time": time}).drop_nulls()
            choose.at(found, known["case"].to_numpy(), known["time"].to_numpy())
        return found

    def _note(self, table: str, notes: Sequence[str], step: EventStep | None = None) -> None:
        about = [table] * (len(self.recipe.tables) > 1) + ([step.title] if step else [])
        self.notes += [f"{', '.join(map(quoted, about))}: {note}" if about else note for note in notes]


def refusal_of_nothing(built: Built, recipe: Recipe, row_word: str) -> Refusal:
    """Return the refusal of files that gave no event."""
    if built.lost.count:
        row, reason = built.lost.first[0]
        return Refusal(
            f"No {row_word} can be read. The first is {row_word} {row}: {reason}. "
            "Correct the file, or choose other columns."
        )
    if recipe.is_plain and recipe.tables[0].events[0].lifecycle:
        return InvalidParameter(
            "lifecycle", "No row starts or completes an activity. Choose no lifecycle column."
        )
    counts = [f"{quoted(step.title)}: {step.summary}." for step in built.steps if step.kind == "events"]
    return Refusal(f"No row gives an event. {' '.join(counts[:5])}")
