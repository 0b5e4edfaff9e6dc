"""Computes a pattern study, and stores what its pages and exports need."""

import gzip
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.datasets.services.claims import load_claims
from mining.engines.logs.writing import escape_formulas
from mining.engines.patterns.asp.bundle import bundle_files, generated_asp, zipped
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.mining_input import MiningInput
from mining.engines.patterns.parameters import ClaimsQuery
from mining.engines.patterns.sequences import Item
from mining.engines.patterns.study import MiningResult, find_patterns
from mining.engines.patterns.table import Columns, build_pattern_table, format_patterns, measures
from mining.engines.progress import Progress, part_of
from mining.models.bulk import save_arrays
from mining.models.studies import Run
from mining.patterns.services import questions, wording
from mining.patterns.services.materials import LogStudy, log_material
from mining.patterns.services.sequences import save_by_item, save_by_patient
from mining.studies.services.kinds import Results

MOST_LISTED = 10_000  # The export has them all.
Arrays = dict[str, Mapping[str, NDArray[Any]]]


class Asked(NamedTuple):
    question: str
    outcome: str  # Empty if times do not count from one.


def compute_on_claims(run: Run, query: ClaimsQuery, progress: Progress) -> Results:
    progress(0, "Loading the claims")
    claims = load_claims(run.version)
    material = ClaimsInput(claims, query)
    findings = find_patterns(material, part_of(progress, 0.1, 0.5))
    placebo = None
    if query.placebo and query.compares:
        try:
            placebo = find_patterns(
                ClaimsInput(claims, query, placebo=True),
                lambda share, stage: progress(0.5 + 0.4 * share, f"Placebo run: {stage.lower()}"),
            )
        except Refusal as refusal:
            findings.notes.append(f"The placebo run did not finish. {refusal}")
    asked = Asked(questions.on_claims(material), questions.outcome_of(material))
    index_days = material.cohort.index_day.tolist()
    return _results(run, asked, findings, placebo, claims.patients, index_days, progress)


def compute_on_log(run: Run, study: LogStudy, progress: Progress) -> Results:
    progress(0, "Loading the log")
    material = log_material(run.version, study, with_text=run.free_text)
    asked = Asked(questions.on_log(study), study.outcome_activity if material.window else "")
    findings = find_patterns(material, part_of(progress, 0.1, 0.9))
    return _results(run, asked, findings, None, material.log.case_ids, None, progress)


def _results(
    run: Run,
    asked: Asked,
    findings: MiningResult,
    placebo: MiningResult | None,
    pseudonyms: Sequence[str],
    index_days: Sequence[int] | None,
    progress: Progress,
) -> Results:
    progress(0.9, "Saving the results")
    material, sequences = findings.mining_input, findings.sequences
    order, columns = measures(findings, placebo)
    listed = findings.patterns.take(order[:MOST_LISTED])
    items = wording.distinctly_named(sequences.items)
    bundle = zipped(bundle_files(material, findings.rules, sequences, part_of(progress, 0.9, 1)))
    arrays: Arrays = {
        "patterns": {
            "items": listed.items,
            **{name: column[:MOST_LISTED] for name, column in columns.items()},
        },
        "csv": _file(gzip.compress(_csv(findings, order, columns, items), 1)),
        "bundle": _file(bundle),
    }
    if findings.rules.route != "counts" and listed.members is not None:  # Only clingo can tell who matches.
        arrays["members"] = {"members": listed.members, "offsets": listed.offsets}
    summary = {
        **asked._asdict(),
        **_account(findings, columns),
        "design": _design(material),
        "route": findings.route,
        "notes": findings.notes,
        "shows_matches": "members" not in arrays,
        "items": [[item.text, item.label, item.generic] for item in items],
        "timing": {
            name: getattr(material, name) for name in ("tick", "window", "control_offset", "gap", "span")
        },
        "asp": generated_asp(material, findings.rules),
        "placebo": placebo and _account(placebo, measures(placebo)[1]),
    }

    def save() -> None:
        for name, group in arrays.items():
            save_arrays(run, name, group)
        save_by_patient(run, sequences, [pseudonyms[at] for at in material.patients.tolist()], index_days)
        if "members" not in arrays:
            save_by_item(run, sequences, listed)

    # Lists show the headline to raters in a blind round, who must not learn what gets flagged.
    is_secret = material.in_group is not None and bool(run.parameters.get("flagged_run"))
    return Results(summary, save, wording.headline(summary, listed, columns, None if is_secret else items))


def _design(material: MiningInput) -> str:
    if not material.query.compares:
        return "single"
    return "paired" if material.in_group is None else "groups"


def _account(findings: MiningResult, columns: Columns) -> dict[str, Any]:
    sequences = findings.sequences
    return {
        "attrition": findings.mining_input.attrition,
        "sides": findings.mining_input.sides,
        "with_events": int(np.count_nonzero(np.diff(sequences.sequence >> 1, prepend=-1))),
        "frequent": findings.frequent,
        "tested": len(findings.family),
        "kept": len(findings.patterns),
        "standing_out": int(wording.stands_out(columns).sum()) if "p" in columns else None,
        "cut_short": findings.cut_short,
    }


def _csv(findings: MiningResult, order: NDArray[np.int64], columns: Columns, items: Sequence[Item]) -> bytes:
    names = format_patterns(findings.patterns.items[order], [wording.in_words([item]) for item in items])
    table = build_pattern_table(findings, order, columns).with_columns(names=names)
    return escape_formulas(table).write_csv(include_bom=True).encode()


def _file(content: bytes) -> dict[str, NDArray[np.uint8]]:
    return {"bytes": np.frombuffer(content, np.uint8)}
