"""The patterns that one case has."""

import numpy as np
from django.urls import reverse
from numpy.typing import NDArray

from mining.engines import words
from mining.engines.patterns.matching import contained_in
from mining.engines.patterns.sequences import CASE
from mining.engines.words import counted
from mining.models.datasets import Case
from mining.models.patterns import MinedPatient
from mining.models.studies import Run
from mining.patterns.results.runs import Pattern, PatternResults
from mining.patterns.services.sequences import events_of
from mining.studies.services.kinds import CaseFinding

MAX_POINTS = 3


def rows_of_patient(results: PatternResults, patient: MinedPatient) -> NDArray[np.int64]:
    """Return the patterns that a patient has, the rarest or else the strongest first.

    Of two windows, only the case window counts.
    """
    sides = [CASE] if results.design == "paired" else [CASE, 1 - CASE]
    own = [2 * patient.number + side for side in sides]
    if results.summary.shows_matches:
        events = events_of(patient)
        _, time, item = events[:, np.isin(events[0], own)]
        limits = results.timing.gap, results.timing.span
        rows = np.flatnonzero(
            contained_in(time, item, results.codes, *limits, results.calendar, patient.number)
        )
    else:
        members, offsets = results.members()
        rows = np.searchsorted(offsets, np.flatnonzero(np.isin(members, own)), "right") - 1
    if results.design == "single":
        return rows[np.lexsort((results.lengths[rows], results.columns["support"][rows]))]
    return rows


def in_words(results: PatternResults, rows: NDArray[np.int64]) -> str:
    if not len(results):
        return "The study found no pattern."
    among = counted(len(results), "pattern") + (" listed" if len(results) < results.summary.kept else "")
    when = " just before the outcome" if results.timing.window else ""
    text = f"Has {f'{len(rows):,}' if len(rows) else 'none'} of the {among}{when}."
    if results.design == "single" or not len(rows):
        return text
    strong = int(results.standing_out[rows].sum())
    if strong == len(rows):
        return f"{text} {'It is' if strong == 1 else 'All are'} statistically significant."
    share = f"{strong:,}" if strong else "none"
    return f"{text} Of those, {share} {'is' if strong < 2 else 'are'} statistically significant."


def finding(run: Run, case: Case) -> CaseFinding | None:
    if not (patient := run.mined_patients.filter(pseudonym=case.pseudonym).first()):
        return None
    results = PatternResults(run)
    rows = rows_of_patient(results, patient)
    is_single = results.design == "single"
    telling = (rows if is_single else rows[results.standing_out[rows]])[:MAX_POINTS].tolist()
    return CaseFinding(
        run,
        in_words(results, rows) + " The rarest:" * (is_single and len(rows) > 1),
        reverse("pattern:case", args=[run.job.hospital_id, run.pk, case.pseudonym]),
        [_point(results, results.pattern(row)) for row in telling],
    )


def _point(results: PatternResults, pattern: Pattern) -> str:
    if results.design == "single":
        return f"{pattern.words}: {words.percent(pattern.figures['share'])} of {results.noun}s"
    return f"{pattern.words}: odds ratio {pattern.shown['leading_ratio']}"
