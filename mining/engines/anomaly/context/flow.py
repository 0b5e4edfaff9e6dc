"""How surprising the order of activities is, at each gap between events."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.courses import Courses, Ints, Singles
from mining.engines.anomaly.context.network import BETWEEN, IN_PLACE, NEXT, PREVIOUS
from mining.engines.anomaly.context.questions import FUTURE, PAST, Answers, ask, case_of_gap, gap_before
from mining.engines.anomaly.context.readers import Reader

# An event out of place is more often a common activity than a rare one, by this power of its frequency.
STRAY = 0.35
BY_COUNTS = 0.25  # The part of a step's surprise that the counts give. The network gives the rest.
BESIDE = 0.9  # What a gap's neighbours count for.
BY_MENDING = 0.7  # The part of the evidence that asks whether one change would mend the case.
ALONE_DISCOUNT = 3.0  # Off evidence that no one change to the case would remove.


class Flow(NamedTuple):
    """Evidence is a natural logarithm: 0 is unremarkable, and 7 is one in a thousand."""

    evidence: Singles  # At each gap.
    extra: Singles  # That each event does not belong.
    lacking: Singles  # That something is missing from each gap.
    lacked: Ints  # The answer that each gap most wants.


def read(courses: Courses, answers: Answers, readers: Sequence[Reader]) -> Flow:
    """The readers' mean evidence."""
    questions, before = ask(courses, answers), gap_before(courses)
    each = [reader.network.guess(questions) for reader in readers]
    surprise, expected, nothing, something = map(_mean, zip(*(it[:-1] for it in each), strict=True))
    step = questions.answer[FUTURE].astype(np.int64) * answers.count + questions.answer[PAST]
    straying = answers.stray(STRAY)
    stray = np.zeros(len(step) + 1, np.float32)  # Of the event before each gap, and so of that after.
    stray[before + 1] = (straying - np.average(straying, weights=answers.events))[courses.activity]

    def excess(question: int) -> Singles:
        """Surprise beyond what is expected, so that a free choice among many counts for nothing."""
        by_counts = _mean([reader.steps[question].take(step) for reader in readers])
        return (1 - BY_COUNTS) * (surprise[question] - expected[question]) + BY_COUNTS * by_counts

    # Each is how many times likelier the case would be with one event taken out, or one put in.
    extra = (surprise[IN_PLACE] - nothing[IN_PLACE])[before] + straying[courses.activity]
    lacking, lacked = nothing[BETWEEN] - something[BETWEEN], each[0].likeliest[BETWEEN].astype(np.int64)
    # An event that another gap of its case is waiting for has been moved, which is odder than either alone.
    wanted, first = (
        np.zeros(courses.case_count * answers.count, np.float32),
        case_of_gap(courses) * answers.count,
    )
    np.maximum.at(wanted, first + lacked, lacking)
    extra += wanted[(first + questions.answer[PAST])[before]]
    mend = np.exp(lacking)
    mend[before] += np.exp(extra)
    beside = np.float32(BESIDE) * (first[1:] == first[:-1])

    def nearby(values: Singles) -> Singles:
        """One wrong event upsets the guesses on both sides of it."""
        summed = values.copy()
        summed[1:] += values[:-1] * beside
        summed[:-1] += values[1:] * beside
        return summed

    in_sequence = nearby(excess(NEXT) + stray[1:] + excess(PREVIOUS) + stray[:-1]) / 2
    agreed = (1 - BY_MENDING) * in_sequence + BY_MENDING * np.log(nearby(mend) / 3)
    # As logaddexp, which takes ten times as long.
    alone = in_sequence - ALONE_DISCOUNT
    return Flow(np.maximum(agreed, alone) + np.log1p(np.exp(-np.abs(agreed - alone))), extra, lacking, lacked)


def _mean(arrays: Sequence[Singles]) -> Singles:
    return np.divide(sum(arrays[1:], arrays[0]), len(arrays), dtype=np.float32)
