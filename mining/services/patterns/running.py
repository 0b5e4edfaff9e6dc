"""Computes a pattern study, and stores what its pages and exports need."""

import gzip
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.errors import Refusal
from mining.engines.logs.writing import inert
from mining.engines.patterns.asp.bundle import bundle_files, generated_asp, zipped
from mining.engines.patterns.claims_material import ClaimsMaterial
from mining.engines.patterns.matching import first_matches
from mining.engines.patterns.parameters import ClaimsQuery
from mining.engines.patterns.sequences import CASE, Item, Patterns
from mining.engines.patterns.study import Findings, find_patterns
from mining.engines.patterns.table import Columns, measures, table_of, written
from mining.engines.progress import Progress, part_of
from mining.models.studies import Run
from mining.services.bulk import save_arrays
from mining.services.declarations import Results
from mining.services.patterns import wording
from mining.services.patterns.claims import load_claims
from mining.services.patterns.materials import LogStudy, group_in_words, log_material

MOST_LISTED = 10_000  # The export has them all.
_NAMED_ON_CASE_PAGES = 5
Arrays = dict[str, Mapping[str, NDArray[Any]]]


def compute_on_claims(run: Run, query: ClaimsQuery, progress: Progress) -> Results:
    progress(0, "Loading the claims")
    claims = load_claims(run.version)
    material = ClaimsMaterial(claims, query)
    findings = find_patterns(material, part_of(progress, 0.1, 0.5))
    placebo = None
    if query.placebo and query.compares:
        try:
            placebo = find_patterns(
                ClaimsMaterial(claims, query, placebo=True),
                lambda share, stage: progress(0.5 + 0.4 * share, f"Placebo run: {stage.lower()}"),
            )
        except Refusal as refusal:
            findings.notes.append(f"The placebo run did not finish. {refusal}")
    return _results(run, findings, placebo, claims.patients, progress, index_day=material.cohort.index_day)


def compute_on_log(run: Run, study: LogStudy, progress: Progress) -> Results:
    progress(0, "Loading the log")
    material = log_material(run.version, study)
    findings = find_patterns(material, part_of(progress, 0.1, 0.9))
    if material.in_group is not None:
        findings.notes.insert(0, group_in_words(study))
    return _results(run, findings, None, material.log.case_ids, progress)


def _results(
    run: Run,
    findings: Findings,
    placebo: Findings | None,
    pseudonyms: Sequence[str],
    progress: Progress,
    **by_patient: NDArray[Any],
) -> Results:
    progress(0.9, "Saving the results")
    material, sequences = findings.material, findings.sequences
    order, columns = measures(findings, placebo)
    listed = findings.patterns.take(order[:MOST_LISTED])
    items = wording.distinctly_named(sequences.items)
    arrays: Arrays = {
        "patterns": {
            "items": listed.items,
            **{name: column[:MOST_LISTED] for name, column in columns.items()},
        },
        "sequences": {"sequence": sequences.sequence, "time": sequences.time, "item": sequences.item},
        "patients": {
            "pseudonym": np.array(pseudonyms, "S")[material.patients],
            "strongest": _strongest(findings, listed),
            **by_patient,
        },
        "files": {
            "patterns.csv.gz": _file(gzip.compress(_csv(findings, order, columns, items), 1)),
            "bundle.zip": _file(
                zipped(bundle_files(material, findings.rules, sequences, part_of(progress, 0.9, 1)))
            ),
        },
    }
    if findings.rules.route != "counts" and listed.members is not None:  # Only clingo can tell who matches.
        arrays["members"] = {"members": listed.members, "offsets": listed.offsets}
    summary = _account(findings, columns) | {
        "design": "single"
        if not material.query.compares
        else "paired"
        if material.in_group is None
        else "groups",
        "route": findings.route,
        "notes": findings.notes,
        "items": [[item.text, item.label, item.generic] for item in items],
        "timing": {
            name: getattr(material, name) for name in ("tick", "window", "control_offset", "gap", "span")
        },
        "asp": generated_asp(material, findings.rules),
        "placebo": placebo and _account(placebo, measures(placebo)[1]),
    }
    best = wording.in_words([items[item] for item in listed.items[0] if item >= 0]) if len(listed) else ""
    if material.in_group is not None and run.parameters.get("flagged_run"):
        best = ""  # Lists show the headline to raters in a blind round, who must not learn what gets flagged.

    def save() -> None:
        for name, group in arrays.items():
            save_arrays(run, name, group)

    return Results(summary, save, wording.headline(summary, best, columns))


def _strongest(findings: Findings, listed: Patterns) -> NDArray[np.int8]:
    """For each patient, the number of the first of a few patterns that they have; 0 for none."""
    material, sequences = findings.material, findings.sequences
    numbers = np.zeros(sequences.patient_count, np.int8)
    for row in reversed(range(min(len(listed), _NAMED_ON_CASE_PAGES))):
        one = listed.take(np.array([row]))
        members = one.members
        if members is None:
            members = sequences.sequence[
                first_matches(sequences, one.rows()[0], material.gap, material.span)[:, 0]
            ]
        numbers[members[members & 1 == CASE] >> 1] = row + 1
    return numbers


def _account(findings: Findings, columns: Columns) -> dict[str, Any]:
    sequences = findings.sequences
    return {
        "attrition": findings.material.attrition,
        "sides": findings.material.sides,
        "with_events": int(np.count_nonzero(np.diff(sequences.sequence >> 1, prepend=-1))),
        "frequent": findings.frequent,
        "tested": len(findings.family),
        "kept": len(findings.patterns),
        "standing_out": int(wording.stands_out(columns).sum()) if "p" in columns else None,
        "cut_short": findings.cut_short,
    }


def _csv(findings: Findings, order: NDArray[np.int64], columns: Columns, items: Sequence[Item]) -> bytes:
    names = written(findings.patterns.items[order], [wording.in_words([item]) for item in items])
    table = table_of(findings, order, columns).with_columns(names=names)
    return inert(table).write_csv(include_bom=True).encode()


def _file(content: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(content, np.uint8)
