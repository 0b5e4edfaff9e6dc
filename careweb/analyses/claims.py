"""Reads claims: a table or several for each role, or a whole OMOP or FHIR export."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from careweb.analyses.calls import Options
from careweb.analyses.logs import read_options
from careweb.analyses.messages import note, option, warn
from careweb.analyses.sources import Source, files_in, name_of, refusals_about, together
from careweb.errors import Refusal
from mining.engines.logs.readers.input_files import open_files
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.refusals import ColumnNeeded
from mining.engines.logs.readers.standards.event_tables import is_standard_export, read_clinical_records
from mining.engines.patterns.claims import Claims
from mining.engines.patterns.coverage import unknown_codes
from mining.engines.patterns.files.claims_builder import build_claims
from mining.engines.patterns.files.omop_fhir import parts_of
from mining.engines.patterns.files.overlap import repeated_rows
from mining.engines.patterns.files.parts import ClaimsPart, read_part
from mining.engines.patterns.files.roles import RECORDS, ROLES
from mining.engines.patterns.files.stays import StaysNeeded
from mining.engines.words import counted, listed


@dataclass(frozen=True)
class ClaimsFiles:
    """The files and frames of a study of claims, and how to read them."""

    exports: list[Source]  # Of OMOP or FHIR, also where they were given as deliveries or diagnoses.
    roles: dict[str, list[Source]]
    reading: ReadOptions

    @classmethod
    def of(cls, options: Options) -> "ClaimsFiles":
        roles = {role: files_in(options.get(role), role) for role in ROLES}
        given = [file for role in RECORDS for file in roles[role] if _is_export(file)]
        exports = {_identity(file): file for file in (*files_in(options.get("export"), "export"), *given)}
        others = {role: [it for it in files if _identity(it) not in exports] for role, files in roles.items()}
        return cls(list(exports.values()), others, read_options(options))


def _identity(file: Source) -> object:
    return file.resolve() if isinstance(file, Path) else id(file)


def _is_export(path: Source) -> bool:
    if not (isinstance(path, Path) and (path.is_dir() or path.is_file())):  # A pipe can be read only once.
        return False
    with refusals_about(path):
        sources = open_files(path, for_samples=True)
        return (len(sources) > 1 or sources[0][1].format == "json") and is_standard_export(sources)


def load_claims(files: ClaimsFiles) -> Claims:
    claims = build_claims(_tables(files))
    for gap in unknown_codes(claims):
        examples = listed(code for code, _ in gap.commonest[:3])
        warn(
            f"{gap.what}: {gap.codes:,}, in {counted(gap.records, 'row')} (such as {examples}). {gap.effect}"
        )
    return claims


def _tables(files: ClaimsFiles) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each table with its kind. A record that an earlier file has too counts once."""
    earlier: dict[str, list[pl.DataFrame]] = {kind: [] for kind in RECORDS}
    for file, part in _parts(files):
        frame, path = part.frame, name_of(file)
        if part.skipped:
            row, reason = part.skipped[0]
            warn(f"{path}: left out {counted(part.skipped_count, 'row')}. The first is row {row}: {reason}.")
        if earlier.get(part.kind) and (repeated := repeated_rows(frame, earlier[part.kind])).any():
            warn(
                f"{path}: already in an earlier file, and not doubled: {counted(int(repeated.sum()), 'row')}."
            )
            frame = frame.filter(~repeated)
        earlier.get(part.kind, []).append(part.frame)
        yield part.kind, frame


def _parts(files: ClaimsFiles) -> Iterator[tuple[Source, ClaimsPart]]:
    if exports := files.exports:
        with refusals_about(exports[0] if len(exports) == 1 else None):
            export = read_clinical_records(exports, files.reading)
            parts, notes = parts_of(export, files.reading)
        for message in (*export.events.notes, *notes):
            warn(message)
        yield from ((exports[0], part) for part in parts)
    has_dated_diagnoses = False
    for role in ROLES:
        for path in files.roles[role]:
            try:
                yield path, _part(role, files, path)
            except _Undated:
                has_dated_diagnoses = True
                yield path, _part(role, files, path, *files.roles["stays"])
            except Refusal as refusal:
                if not (role == "stays" and has_dated_diagnoses):
                    raise
                warn(f"The stays only date the diagnoses, and give no days in hospital. {refusal}")


class _Undated(Exception):
    """The diagnoses have no dates, and the stays that were given may have them."""


def _part(role: str, files: ClaimsFiles, path: Source, *stays: Source) -> ClaimsPart:
    with refusals_about(path), together(path, *stays) as file:
        try:
            part = read_part(file, role, files.reading)
        except ColumnNeeded as error:
            raise Refusal(f"{error} Add such a column, or rename it “{error.field}”.") from error
        except StaysNeeded as error:
            if files.roles["stays"] and not stays:
                raise _Undated from error
            raise Refusal(f"{error} Use {option('stays', 'FILE')}.") from error
    if guessed := [f"{field} “{name}”" for field, name in part.columns.items() if name and name != field]:
        note(f"{name_of(path)}: columns guessed: {'; '.join(guessed)}.")
    return part
