"""How surprising the order of activities is, at each gap between events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.courses import Courses, Floats, Ints
from mining.engines.anomaly.context.network import Guesses, Network
from mining.engines.anomaly.context.questions import Asked, ask, case_of_gap, gap_before
from mining.engines.kernels import in_threads
from mining.engines.progress import Progress

NOTHING, RARE = 0, 1  # The answers that are no one activity.
FEWEST_CASES = 3  # An activity that fewer cases have is RARE.
MOST_ACTIVITIES = 300
MOST_TRAINING_EVENTS = 200_000
PASSES, FEWEST_LESSONS, MOST_LESSONS = 7, 15_000, 150_000
# An event out of place is more often a common activity than a rare one, by this power of its frequency.
STRAY_IN_SEQUENCE, STRAY_BETWEEN = 0.4, 0.6
ALONE_DISCOUNT = 2.0  # Off evidence that no one change to the case would remove.


class Reader(NamedTuple):
    """The networks of one fold, named as their questions are."""

    next: Network
    previous: Network
    between: Network


class Flow(NamedTuple):
    """Evidence is a natural logarithm: 0 is unremarkable, and 7 is one in a thousand."""

    evidence: Floats  # At each gap.
    extra: Floats  # That each event does not belong.
    lacking: Floats  # That something is missing from each gap.
    lacked: Ints  # The answer that each gap most wants.


@dataclass(frozen=True, eq=False)
class Answers:
    """The activities that the networks tell apart."""

    of_activity: Ints  # The last entry is for an activity never seen.
    events: Ints  # Of each activity.

    @classmethod
    def of(cls, courses: Courses) -> "Answers":
        size = len(courses.names.activities) + 1
        cases = np.bincount(courses.activity[courses.occurrence == 0], minlength=size)
        commonest = np.argsort(-cases, kind="stable")[:MOST_ACTIVITIES]
        common = np.isin(np.arange(size), commonest) & (cases >= FEWEST_CASES)
        return cls(
            np.where(common, RARE + np.cumsum(common), RARE), np.bincount(courses.activity, minlength=size)
        )

    @property
    def count(self) -> int:
        return int(self.of_activity.max()) + 1

    def ask(self, courses: Courses) -> Asked:
        return ask(courses.log, self.of_activity[courses.activity], self.count)

    def stray(self, power: float) -> Floats:
        """The log chance of each activity's answer, were an event out of place."""
        weights = np.bincount(self.of_activity, np.maximum(self.events, 1) ** power)
        return np.log(weights[self.of_activity] / weights.sum())


def fit_readers(
    courses: Courses, answers: Answers, line: Ints, fold: Ints, seed: int, progress: Progress
) -> list[Reader]:
    """A reader a fold, which learns from the cases of the other folds."""
    shuffled = np.random.default_rng(seed).permutation(line)
    within_limit = np.cumsum(courses.log.lengths[shuffled]) <= MOST_TRAINING_EVENTS
    within_limit[np.unique(fold[shuffled], return_index=True)[1]] = True  # However long they are.
    sample = shuffled[within_limit]
    taught = courses.take(sample)
    asked, gap_case = answers.ask(taught), case_of_gap(taught.log)
    cases = (gap_case, gap_case, np.append(taught.log.case_of_event, gap_case))

    def fit(job: tuple[int, int]) -> Network:
        left_out, sort = job
        random = np.random.default_rng([seed, *job])
        allowed = np.flatnonzero(fold[sample][cases[sort]] != left_out)
        count = np.clip(PASSES * (fold[sample][gap_case] != left_out).sum(), FEWEST_LESSONS, MOST_LESSONS)
        # Long cases give more lessons than short ones, but not in proportion, or they would drown them out.
        weight = np.cumsum((taught.log.lengths[cases[sort][allowed]] + 10.0) ** -0.5)
        times = np.diff(np.floor(np.append(0, weight) * count / weight[-1])).astype(np.int64)
        return Network.fit(asked[sort], random.permutation(np.repeat(allowed, times)), answers.count, random)

    jobs = [(left_out, sort) for left_out in range(fold.max() + 1) for sort in range(len(asked))]
    networks = list(in_threads(fit, jobs, progress, "Learning the usual course of care"))
    return [Reader(*networks[at : at + len(asked)]) for at in range(0, len(jobs), len(asked))]


def read(courses: Courses, answers: Answers, readers: Sequence[Reader], *, ongoing: bool = False) -> Flow:
    """The readers' mean evidence. An ongoing case is read forwards only, and may stop anywhere."""
    asked, events = answers.ask(courses), courses.log.event_count
    before, gap_case = gap_before(courses.log), case_of_gap(courses.log)
    stray = answers.stray(STRAY_IN_SEQUENCE)
    stray = (stray - np.average(stray, weights=answers.events))[courses.activity]

    def guess(sort: int) -> Guesses:
        each = [reader[sort].guess(asked[sort]) for reader in readers]
        figures = np.array([one[:-1] for one in each], np.float64).mean(axis=0)
        return Guesses._make([*figures, each[0].likeliest])

    def excess(guesses: Guesses, gaps: Ints) -> Floats:
        """Surprise beyond what is expected, so that a free choice among many counts for nothing."""
        return guesses.surprise - guesses.expected + np.bincount(gaps, stray, len(gap_case))

    def nearby(values: Floats) -> Floats:
        """One wrong event upsets the guesses on both sides of it."""
        same_case = gap_case[1:] == gap_case[:-1]
        return values + np.append(0, values[:-1] * same_case) + np.append(values[1:] * same_case, 0)

    ahead = guess(0)
    forwards = excess(ahead, before)
    if ongoing:
        forwards[courses.log.offsets[1:] + np.arange(courses.log.case_count)] = 0
        return Flow(
            forwards, forwards[before], np.full(len(gap_case), -np.inf), ahead.likeliest.astype(np.int64)
        )

    backwards, between = excess(guess(1), before + 1), guess(2)
    # Each is how many times likelier the case would be with one event taken out, or one put in.
    extra = (between.surprise - between.nothing)[:events] + answers.stray(STRAY_BETWEEN)[courses.activity]
    lacking = (between.nothing - between.something)[events:]
    lacked = between.likeliest[events:].astype(np.int64)
    # An event that another gap of its case is waiting for has been moved, which is odder than either alone.
    wanted = np.zeros((courses.log.case_count, answers.count), np.float32)
    np.maximum.at(wanted, (gap_case, lacked), lacking.astype(np.float32))
    extra += wanted[courses.log.case_of_event, answers.of_activity[courses.activity]]
    mend: Floats = np.exp(lacking) + np.bincount(before, np.exp(extra), len(gap_case))
    in_sequence = nearby(forwards + backwards) / 2
    agreed = (in_sequence + np.log(nearby(mend) / 3)) / 2
    return Flow(np.logaddexp(agreed, in_sequence - ALONE_DISCOUNT), extra, lacking, lacked)
