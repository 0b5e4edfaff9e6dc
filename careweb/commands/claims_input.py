"""Reads a command's claims: a file or several for each role, or a whole OMOP or FHIR export."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from careweb.commands.log_input import as_one_file, read_options, refusals_about
from careweb.commands.output import note
from careweb.errors import Refusal
from mining.engines.logs.readers.input_files import open_files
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


def exports_in(args: argparse.Namespace) -> list[Path]:
    """Return the files of an OMOP or FHIR export, also where they are given as deliveries or diagnoses."""
    given = [path for role in RECORDS for path in getattr(args, role) if _is_export(path)]
    return list({path.resolve(): path for path in (*args.export, *given)}.values())


def _is_export(path: Path) -> bool:
    if not (path.is_dir() or path.is_file()):  # A pipe can be read only once.
        return False
    with refusals_about(path):
        sources = open_files(path, for_samples=True)
        return (len(sources) > 1 or sources[0][1].format == "json") and is_standard_export(sources)


def load_claims(args: argparse.Namespace) -> Claims:
    claims = build_claims(_tables(args))
    for gap in unknown_codes(claims):
        examples = listed(code for code, _ in gap.commonest[:3])
        note(
            f"{gap.what}: {gap.codes:,}, in {counted(gap.records, 'row')} (such as {examples}). {gap.effect}"
        )
    return claims


def _tables(args: argparse.Namespace) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each table with its kind. A record that an earlier file has too counts once."""
    earlier: dict[str, list[pl.DataFrame]] = {kind: [] for kind in RECORDS}
    for path, part in _parts(args):
        frame = part.frame
        if part.skipped:
            row, reason = part.skipped[0]
            note(f"{path}: left out {counted(part.skipped_count, 'row')}. The first is row {row}: {reason}.")
        if earlier.get(part.kind) and (repeated := repeated_rows(frame, earlier[part.kind])).any():
            note(
                f"{path}: already in an earlier file, and not doubled: {counted(int(repeated.sum()), 'row')}."
            )
            frame = frame.filter(~repeated)
        earlier.get(part.kind, []).append(part.frame)
        yield part.kind, frame


def _parts(args: argparse.Namespace) -> Iterator[tuple[Path, ClaimsPart]]:
    if exports := exports_in(args):
        with refusals_about(exports[0] if len(exports) == 1 else None):
            export = read_clinical_records(exports, read_options(args))
            parts, notes = parts_of(export, read_options(args))
        for message in (*export.events.notes, *notes):
            note(message)
        yield from ((exports[0], part) for part in parts)
    read = {path.resolve() for path in exports}
    has_dated_diagnoses = False
    for role in ROLES:
        for path in (path for path in getattr(args, role) if path.resolve() not in read):
            try:
                yield path, _part(role, args, path)
            except _Undated:
                has_dated_diagnoses = True
                yield path, _part(role, args, path, *args.stays)
            except Refusal as refusal:
                if not (role == "stays" and has_dated_diagnoses):
                    raise
                note(f"The stays only date the diagnoses, and give no days in hospital. {refusal}")


class _Undated(Exception):
    """The diagnoses have no dates, and the stays that were given may have them."""


def _part(role: str, args: argparse.Namespace, path: Path, *stays: Path) -> ClaimsPart:
    with refusals_about(path), as_one_file(path, *stays) as file:
        try:
            part = read_part(file, role, read_options(args))
        except ColumnNeeded as error:
            raise Refusal(f"{error} Add such a column, or rename it “{error.field}”.") from error
        except StaysNeeded as error:
            if args.stays and not stays:
                raise _Undated from error
            raise Refusal(f"{error} Use --stays FILE.") from error
    if guessed := [f"{field} “{name}”" for field, name in part.columns.items() if name and name != field]:
        note(f"{path}: columns guessed: {'; '.join(guessed)}.")
    return part
