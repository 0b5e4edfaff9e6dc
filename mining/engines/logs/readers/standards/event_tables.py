"""Tells an OMOP or FHIR export from a plain table, and reads whichever it is given."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from careweb.errors import Refusal
from mining.engines.logs.readers.input_files import Files, InputFile, open_files
from mining.engines.logs.readers.options import COLUMN_FIELDS, TableOptions
from mining.engines.logs.readers.standards.clinical_records import COLUMNS, ClinicalRecords
from mining.engines.logs.readers.standards.fhir.files import holds_resources
from mining.engines.logs.readers.standards.omop import tables as omop
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.progress import Progress, silent
from mining.engines.words import listed

_NEITHER = "Give the tables of an OMOP database, or FHIR resources as NDJSON or Bundles."


def read_event_table(
    path: Files, options: TableOptions, progress: Progress = silent, *, names: Collection[str] = ()
) -> Table:
    """Read a file as a table that keeps its times, or an OMOP or FHIR export as the table of its events."""
    sources = open_files(path, progress)
    name, only = sources[0]
    if len(sources) > 1 or only.format == "json":
        return _clinical_records(sources, options, progress, for_claims=False).events
    table = parse_table(only, options, progress, names=names, keeps_times=True)
    named = {getattr(options, field, None) for field in COLUMN_FIELDS} - set(COLUMNS)
    # Whoever names one of an OMOP table's own columns wants it read as it stands.
    if omop.key_column_of(table.columns) in omop.DOMAINS and named.isdisjoint(table.columns):
        from mining.engines.logs.readers.standards.omop.reading import read_omop
        from mining.engines.logs.readers.standards.omop.vocabulary import Vocabulary

        return read_omop([(name, table.with_text())], Vocabulary(), for_claims=False).events
    return table


def read_clinical_records(
    paths: Sequence[Files], options: TableOptions, progress: Progress = silent
) -> ClinicalRecords:
    """Read what claims need of an OMOP or FHIR export, in one file or several."""
    sources = [source for path in paths for source in open_files(path, progress)]
    return _clinical_records(sources, options, progress, for_claims=True)


def is_standard_export(sources: list[tuple[str, InputFile]]) -> bool:
    """Tell from the files' first rows whether they are an OMOP or FHIR export."""
    return any(
        holds_resources(source) if source.format == "json" else omop.holds_events(source)
        for _, source in sources
    )


def _clinical_records(
    sources: list[tuple[str, InputFile]], options: TableOptions, progress: Progress, for_claims: bool
) -> ClinicalRecords:
    # Imported here, so that reading a plain table starts sooner.
    from mining.engines.logs.readers.standards.fhir.reading import read_fhir
    from mining.engines.logs.readers.standards.omop.reading import read_export

    if resources := [
        (name, source) for name, source in sources if source.format == "json" and holds_resources(source)
    ]:
        export, used = read_fhir(resources, progress), {name for name, _ in resources}
    elif found := read_export(sources, options, progress, for_claims):
        export, used = found
    elif len(sources) > 1:
        raise Refusal(
            f"These files are not an OMOP or FHIR export: {listed((name for name, _ in sources), 5)}. "
            "Give one of them alone; on the site, the others can then be added to its log."
        )
    else:
        raise Refusal(
            f"The file is {'JSON, but ' * (sources[0][1].format == 'json')}neither OMOP nor FHIR. {_NEITHER}"
        )
    unused = [name for name, _ in sources if name not in used]
    notes = [*export.events.notes, *([f"Passed over {listed(unused, 10)}."] if unused else [])]
    return replace(export, events=replace(export.events, notes=notes))
