"""Fits the priority's coefficients, and shows how they do on units that they were not fitted on.

A case is taken to be at fault if any of its deviations is, so its odds are the sum of theirs.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import average_precision_score

from benchmarks.harness import Bench, report
from benchmarks.suites.detection import SEPSIS
from benchmarks.units.catalogue import HELD_OUT, UNITS
from benchmarks.units.random_units import random_unit
from benchmarks.units.sepsis import hours_to_antibiotics, plant_faults
from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.timeline import Floats, Mask
from mining.engines.anomaly.priority.weights import ASSUMED, FITTED, minority_answers, terms_of
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log

RANDOM_UNITS, FOLDS = 60, 3
RANDOM, REAL = "random units", "Sepsis"
# How much each log counts. The one real log has to speak for all real ones.
SAY = {RANDOM: 1.0, REAL: 3.0}
RIDGE = 0.1
UNEXPLAINED = 0.003  # The odds of a fault in a case with no deviation.
NEGLIGIBLE = -9  # Log odds. Leaving such deviations out spares most of the work.


class Example(NamedTuple):
    """A log's deviations, a row each, and the truth about its cases."""

    name: str
    terms: Floats
    assumed: Floats
    case: Ints
    is_fault: Mask

    @classmethod
    def of(cls, name: str, log: EventLog, is_fault: Mask) -> "Example":
        # Keep the answers that weigh nothing today.
        with patch.object(scoring, "suspect_answers", lambda model, *_: minority_answers(model)):
            judged = scoring.fit(log, np.zeros(log.case_count))
        found = judged.found.take(~judged.rests_on_an_error(judged.found))
        table = np.zeros((len(FITTED | ASSUMED), len(found.case)))
        for rows, values in terms_of(judged.model, found):
            for place, term in enumerate(FITTED | ASSUMED):
                table[place, rows] = values.get(term, 0)
        terms, assumed = table[: len(FITTED)].T, np.array([*ASSUMED.values()]) @ table[len(FITTED) :]
        kept = terms @ [*FITTED.values()] + assumed > NEGLIGIBLE
        return cls(name, terms[kept], assumed[kept], found.case[kept], is_fault)

    def odds(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the odds of each deviation, and of each case."""
        each: Floats = np.exp((self.terms @ coefficients + self.assumed).clip(-30, 30))
        return each, np.bincount(self.case, each, len(self.is_fault)).astype(float) + UNEXPLAINED


def run(bench: Bench) -> None:
    examples = list(_examples(bench))
    for (term, today), value in zip(FITTED.items(), fit(examples), strict=True):
        report(f"{term} (now {today:g})", round(value, 2))
    names = list(dict.fromkeys(it.name for it in examples))
    folds = [
        (place if it.name == RANDOM else names.index(it.name)) % FOLDS for place, it in enumerate(examples)
    ]
    precisions: dict[str, list[float]] = {name: [] for name in names}
    for fold in range(FOLDS):
        coefficients = fit([it for it, own in zip(examples, folds, strict=True) if own != fold])
        for it in (it for it, own in zip(examples, folds, strict=True) if own == fold):
            precisions[it.name].append(average_precision_score(it.is_fault, it.odds(coefficients)[1]))
    for name, own in precisions.items():
        report(f"Left out of the fit, average precision: {name}", fmean(own))


def fit(examples: Sequence[Example]) -> Floats:
    ridge = np.array([RIDGE * (term not in ("answer", "quantity")) for term in FITTED])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        total, slope = ridge @ coefficients**2 / 2, ridge * coefficients
        for it in examples:
            (each, odds), say = it.odds(coefficients), SAY.get(it.name, 1.5) / max(it.is_fault.sum(), 30)
            total += say * (np.log1p(odds) - it.is_fault * np.log(odds)).sum()
            slope += say * ((1 / (1 + odds) - it.is_fault / odds)[it.case] * each) @ it.terms
        return total, slope

    return np.asarray(minimize(loss, [*FITTED.values()], jac=True, method="BFGS", tol=0.01).x)


def _examples(bench: Bench) -> Iterator[Example]:
    units = [(name, unit, seed) for name, unit in UNITS.items() if name not in HELD_OUT for seed in range(2)]
    units += [(RANDOM, random_unit(seed), 0) for seed in range(RANDOM_UNITS)]
    for name, unit, seed in units[:: 6 if bench.quick else 1]:
        labelled = unit.generate(seed)
        yield Example.of(name, labelled.log, labelled.fault != "")
    sepsis = read_log(bench.file(SEPSIS), ReadOptions()).log
    for seed in range(3):
        labelled = plant_faults(sepsis, seed)
        yield Example.of(REAL, labelled.log, (labelled.fault != "") | (hours_to_antibiotics(sepsis) > 6))
