"""Opens a file, workbook, zip or folder, and settles the recipe by which it is read."""

import codecs
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from careweb.errors import Refusal
from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.column_guessing import check_columns, guess_columns, with_earlier_roles
from mining.engines.logs.readers.input_files import Files, InputFile, open_files
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.readers.refusals import ColumnNeeded
from mining.engines.logs.readers.standards.event_tables import is_standard_export, read_event_table
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.cells import FALLBACKS
from mining.engines.logs.recipes.matching import MatchedFiles, respelled
from mining.engines.logs.recipes.plain import COLUMN_OPTIONS, plain_recipe, with_options
from mining.engines.logs.recipes.proposal import propose_for_table, propose_for_tables, tables_of
from mining.engines.logs.recipes.proposing.names import is_period, table_name
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.table_files import (
    TableFile,
    joined_parts,
    naming,
    open_table_files,
    whole_file,
)
from mining.engines.progress import Progress, silent
from mining.engines.words import listed

ENCODING_SAMPLE_BYTES = 20_000_000


@dataclass(frozen=True)
class PreviousImport:
    """The options, columns and recipe with which a log's last file was read."""

    options: ReadOptions
    columns: list[str]
    recipe: Recipe | None = None


@dataclass(frozen=True, eq=False)
class Input:
    """The tables of some files, with their recipe."""

    recipe: Recipe
    files: MatchedFiles
    notes: list[str] = field(default_factory=list)
    # For an event log whose columns were guessed: the guesses, and why they do not suffice.
    guessed: ReadOptions | None = None
    problem: Refusal | None = None

    @property
    def main_files(self) -> list[TableFile]:
        """Return the files of the table of cases, or else of the first table that has any."""
        return self.files.parts.get(self.recipe.case_table) or next(filter(None, self.files.parts.values()))

    @property
    def main_file(self) -> TableFile:
        return self.main_files[0]

    @property
    def sheet(self) -> str | None:
        """Return the sheet that is read, if it is the only table."""
        return self.main_file.sample.sheet if len(self.recipe.tables) == 1 else None

    def main_table(self) -> Table:
        name = next(name for name, parts in self.files.parts.items() if parts is self.main_files)
        return replace(self.files.read(name, whole=True), sheet=self.sheet)


def recipe_for(
    path: Files,
    options: ReadOptions | None = None,
    previous: PreviousImport | None = None,
    recipe: Recipe | None = None,
) -> Recipe:
    """Return the given recipe, the previous one or a proposal, from the first rows of CSV and Parquet."""
    return open_input(
        path, options or ReadOptions(), previous=previous, recipe=recipe, for_samples=True
    ).recipe


def open_input(
    path: Files,
    options: ReadOptions,
    progress: Progress = silent,
    *,
    previous: PreviousImport | None = None,
    recipe: Recipe | None = None,
    for_samples: bool = False,
) -> Input:
    """Open the files. With `for_samples`, only their samples may be read."""
    if not recipe and previous and previous.recipe and not previous.recipe.is_plain:
        recipe = previous.recipe
    return _Opener(path, options, progress, previous, recipe, for_samples).open()


class _Opener:
    def __init__(
        self,
        path: Files,
        options: ReadOptions,
        progress: Progress,
        previous: PreviousImport | None,
        recipe: Recipe | None,
        for_samples: bool,
    ) -> None:
        self.path, self.options, self.progress, self.for_samples = path, options, progress, for_samples
        self.previous, self.recipe = previous, recipe
        self.sources = open_files(path, progress, for_samples=True)
        earlier = recipe.options if recipe else previous.options if previous else ReadOptions()
        is_unicode = not earlier.encoding or all(_is_unicode(source) for _, source in self.sources)
        self.reading = (
            options
            if options.encoding or is_unicode
            else options.model_copy(update={"encoding": earlier.encoding})
        )

    def open(self) -> Input:
        name, first = self.sources[0]
        is_alone = len(self.sources) == 1
        if is_alone and first.format == "excel" and (linked := self._linked_sheets()):
            return linked
        is_sampled = self.for_samples and first.format in ("csv", "parquet")
        if (is_alone and not is_sampled) or is_standard_export(self.sources):
            table = read_event_table(self.path, self.reading, self.progress, names=self._names())
            return self._one_table(whole_file(name, table), table)
        return self._several(self._files(self._names() if is_alone or self.recipe else ()))

    def _files(self, names: Collection[str]) -> list[TableFile]:
        sources = self.sources if self.for_samples else open_files(self.path, self.progress)
        return open_table_files(sources, self.reading, names)

    def _names(self) -> list[str]:
        """Return the names that columns may have, which tell a header from title rows."""
        if self.recipe:
            return [name for table in self.recipe.tables for name in table.columns]
        others = _named_columns(self.previous.options) if self.previous else []
        return [*_named_columns(self.options), *others, *synonyms.EVERY_NAME]

    def _linked_sheets(self) -> Input | None:
        """Return a workbook's sheets as tables, if they belong together and no one of them is asked for."""
        if (
            self.options.sheet
            or self.options.activity
            or (self.previous and not self.recipe)
            or not _has_sheets(self.sources[0][1])
        ):
            return None
        files = self._files(self._names() if self.recipe else ())
        if self.recipe:
            return self._several(files)
        tables = tables_of(files)
        if len({frozenset(file.sample.columns) for file in files}) < 2:
            is_by_month = len(files) > 1 and len(tables) == 1 and all(is_period(file.stem) for file in files)
            opened = self._several(files) if is_by_month else None
            return opened if opened and not opened.recipe.is_plain else None  # Of logs, one is chosen.
        recipe = propose_for_tables(tables, self.options)
        if sum(bool(table.events) for table in recipe.tables) < 2 - bool(recipe.case_table):
            return None
        if sum(recipe.role_of(name) != "unused" for name in tables) < 2:
            return None
        return self._proposed(recipe, tables, [])

    def _several(self, files: list[TableFile]) -> Input:
        tables = [file for file in files if len(files) == 1 or not file.is_document] or files
        read = {file.name for file in tables}
        others = [name for name, source in self.sources if name not in read and source.format != "excel"]
        if self.recipe:
            recipe = with_options(self.recipe, self.options)
            matched = MatchedFiles.by_columns(recipe, tables)
            return Input(recipe, matched, _passed_over([*others, *matched.unknown]))
        groups = tables_of(tables)
        if len(groups) > 1 and (logs := [file.name for file in tables if file.sample.format == "xes"]):
            raise Refusal(f"{listed(logs[:1])} is an event log, unlike the other files. Give it alone.")
        if len(groups) > 1:
            return self._proposed(propose_for_tables(groups, self.options), groups, others)
        parts = []
        for file in tables:
            with naming([file.name] if len(self.sources) > 1 else []):
                table = file.sample if self.for_samples else file.read(None).with_text()
            parts.append((file.name, respelled(table, tables[0].sample.columns)))
        table = joined_parts(parts, name_files=len(self.sources) > 1)
        return self._one_table(whole_file(tables[0].name, table), table, _passed_over(others))

    def _proposed(self, recipe: Recipe, tables: dict[str, list[TableFile]], others: list[str]) -> Input:
        # The case has been chosen already.
        recipe = with_options(recipe, self.options.model_copy(update={"case": None}))
        problem = None
        if not any(table.events for table in recipe.tables):
            problem = ColumnNeeded(
                "case",
                f"Nothing in {listed(tables, 10)} shows which rows with times belong to one stay. "
                "Name the column that they share, or give one table alone.",
            )
        return Input(recipe, MatchedFiles(recipe, tables), _passed_over(others), problem=problem)

    def _one_table(self, file: TableFile, table: Table, notes: list[str] | None = None) -> Input:
        if self.recipe:
            recipe = with_options(self.recipe, self.options)
            return Input(recipe, MatchedFiles.by_columns(recipe, [file]))
        name, given, problem = table_name(file.stem), self.options, None
        try:
            before = self.previous
            guessed = guess_columns(
                table, with_earlier_roles(table, given, before.options, before.columns) if before else given
            )
        except Refusal as refusal:
            recipe = plain_recipe(name, table.columns, given.model_copy(update=dict.fromkeys(COLUMN_OPTIONS)))
            return Input(recipe, MatchedFiles(recipe, {name: [file]}), guessed=given, problem=refusal)
        if not self.previous and (proposed := propose_for_table(name, table, guessed, given)):
            recipe = with_options(proposed, given.model_copy(update=dict.fromkeys(COLUMN_OPTIONS)))
            return Input(recipe, MatchedFiles(recipe, {name: [file]}), notes or [])
        try:
            check_columns(table, given, guessed)
        except Refusal as refusal:
            problem = refusal
        earlier = self.previous.options.model_dump(include=set(FALLBACKS)) if self.previous else {}
        kept = {field: value for field, value in earlier.items() if not getattr(guessed, field)}
        recipe = plain_recipe(name, table.columns, guessed.model_copy(update=kept))
        return Input(recipe, MatchedFiles(recipe, {name: [file]}), notes or [], guessed, problem)


def _named_columns(options: ReadOptions) -> list[str]:
    return [*(name for field in COLUMN_FIELDS if (name := getattr(options, field))), *(options.result or ())]


def _passed_over(names: list[str]) -> list[str]:
    return [f"Passed over {listed(names, 10)}."] if names else []


def _has_sheets(source: InputFile) -> bool:
    """Return whether a workbook may have several sheets, without loading them."""
    with suppress(zipfile.BadZipFile), source.open() as stream, zipfile.ZipFile(stream) as archive:
        return sum(bool(re.fullmatch(r"xl/worksheets/[^/]+", name)) for name in archive.namelist()) > 1
    return True


def _is_unicode(source: InputFile) -> bool:
    """Return whether a file shows itself to be Unicode, or is no text."""
    if source.format != "csv":
        return True
    decoder = codecs.getincrementaldecoder("utf-8")()
    with source.open() as stream:
        head = stream.read(ENCODING_SAMPLE_BYTES)
    try:
        decoder.decode(head)
    except UnicodeError:
        return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return not head.isascii()
