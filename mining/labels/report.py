"""The accuracy section of an anomaly run's report."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from mining.engines.anomaly.parameters import RANKINGS
from mining.engines.stats import accuracy
from mining.engines.stats.disclosure import Disclosure, percent_span
from mining.labels.services import evaluation
from mining.labels.services.evaluation import Evaluation
from mining.models.studies import Run
from mining.studies.sections import RANGES, Section


def accuracy_sections(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    """Yield the accuracy by the best finished label set. Verdicts have a section of their own."""
    sets = [it for it in evaluation.finished_label_sets(run.study.dataset) if it != evaluation.VERDICTS]
    if not sets or not len((labelled := evaluation.held_out(evaluation.evaluate_best(run, sets))).case):
        return
    title = f"Accuracy ({labelled.label_set.title})"
    if disclosure.is_small(*accuracy.cell_counts(labelled.sample, labelled.flagged).flat):
        why = (
            "A count behind these figures, such as that of cases flagged but normal, is small, so they are "
            "hidden. The study’s Accuracy tab has them."
        )
        yield Section(title, [why])
        return
    facts = [(evaluation.CELL_TITLES[cell], disclosure.count(it)) for cell, it in labelled.counts.items()]
    if labelled.tied:
        facts.append(("Tied, and left out", disclosure.count(labelled.tied)))
    facts += [
        (f"Average precision: {RANKINGS[method]}", f"{curve.average_precision:.2f}")
        for method, curve in labelled.curves.items()
    ]
    yield Section(
        title,
        [*labelled.caveats, f"{RANGES} The Accuracy tab has the exact figures."],
        facts=facts,
        header=["Measure", "What it is", "Estimate", "95% interval lies within"],
        rows=list(_rows(labelled, disclosure)),
    )


def _rows(labelled: Evaluation, disclosure: Disclosure) -> Iterator[list[str]]:
    """Yield each measure as the range that the rounded counts allow.

    A measure only rises or falls with each count, so its extremes are where all counts are at a bound.
    """
    cells = accuracy.cell_counts(labelled.sample, labelled.flagged)
    exact = [*cells.ravel().tolist(), *map(math.ceil, labelled.sample.stratum_sizes)]
    corners = np.array(list(product(*(sorted({*disclosure.bounds(it)}) for it in exact))))
    counts, sizes = corners[:, : cells.size].reshape(-1, *cells.shape), corners[:, cells.size :]
    values = accuracy.point_estimates(counts, sizes)
    measures_at = cache(lambda corner: accuracy.measures_from(counts[corner], sizes[corner]))
    for key, (name, meaning) in evaluation.MEASURES.items():
        if not (true := labelled.measures.get(key)):
            continue
        # Intervals are simulated, so the true one could lie a hair outside those of the corners.
        ends = [true, *(measures_at(corner)[key] for corner in (values[key].argmin(), values[key].argmax()))]
        estimates, lows, highs = zip(*filter(None, ends), strict=True)
        interval = f"{math.floor(100 * min(lows))}–{math.ceil(100 * max(highs))}%"
        yield [name, meaning, percent_span(min(estimates), max(estimates)), interval]
