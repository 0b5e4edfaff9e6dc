"""What each fold learns of the order of activities, from the cases of the other folds."""

from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.courses import Courses, Floats, Ints, Singles
from mining.engines.anomaly.context.network import Lessons, Network
from mining.engines.anomaly.context.questions import (
    FUTURE,
    NOTHING,
    PAST,
    Answers,
    Questions,
    ask,
    case_of_gap,
)
from mining.engines.kernels import in_threads
from mining.engines.progress import Progress

MOST_TRAINING_EVENTS = 200_000
PASSES, FEWEST_LESSONS, MOST_LESSONS = 3, 15_000, 150_000
UNSEEN_STEP = 0.05  # What a step that never happened counts as.
COMMON_STEP, COMMON_POWER = 50, 0.3


class Reader(NamedTuple):
    network: Network
    # [side, answer before, answer after]: surprise beyond what is expected, by plain counts of the steps.
    # They tell a step that is rare from one that never happens, which a network is slow to learn.
    steps: Singles


def fit_readers(
    courses: Courses,
    answers: Answers,
    line: Ints,
    fold: Ints,
    seed: int,
    progress: Progress,
    passes: int = PASSES,
) -> list[Reader]:
    """A reader a fold."""
    random, folds = np.random.default_rng(seed), fold.max() + 1
    shuffled = random.permutation(line)
    within_limit = np.cumsum(courses.lengths[shuffled]) <= MOST_TRAINING_EVENTS
    within_limit[np.unique(fold[shuffled], return_index=True)[1]] = True  # However long they are.
    sample = shuffled[within_limit]
    taught = courses.take(sample)
    questions, gap_case = ask(taught, answers), case_of_gap(taught)
    fold_of_gap, untaught = fold[sample][gap_case], Network.untaught(questions, answers.count, random)
    # Long cases give more lessons than short ones, but not in proportion, or they would drown them out.
    weight = np.repeat(1 / np.sqrt(taught.lengths + 10), taught.lengths + 1)
    step = questions.answer[FUTURE].astype(np.int64) * answers.count + questions.answer[PAST]

    def fit(left_out: int) -> Reader:
        gaps = np.flatnonzero(fold_of_gap != left_out)
        steps = np.bincount(step[gaps], minlength=answers.count**2).reshape(answers.count, -1)
        # Nor do common steps, which are soon learnt.
        novelty = ((steps + COMMON_STEP) ** -COMMON_POWER).take(step[gaps])
        lessons = _lessons(questions, gaps, weight[gaps], novelty, passes)
        lessons = lessons.take(np.random.default_rng([seed, left_out]).permutation(len(lessons)))
        excess = np.array([_excess(steps), _excess(steps.T).T], np.float32)
        return Reader(untaught.taught(questions, lessons), excess)

    return list(in_threads(fit, range(folds), progress, "Learning the usual course of care"))


def _lessons(questions: Questions, gaps: Ints, weight: Floats, novelty: Floats, passes: int) -> Lessons:
    """Each gap as it is, and with its next event hidden, as often as their weights ask."""
    hiding = np.maximum(novelty, np.roll(novelty, -1)) * (questions.answer[PAST].take(gaps) != NOTHING)
    running = np.cumsum(np.append(weight * novelty, weight * hiding), dtype=np.float64)
    count = np.clip(passes * len(gaps), FEWEST_LESSONS, MOST_LESSONS)
    times = np.diff((running * (count / running[-1])).astype(np.int64), prepend=0)
    return np.repeat(np.append(2 * gaps, 2 * gaps + 1).astype(np.uint32), times)


def _excess(steps: Ints) -> Singles:
    """Of each column, given the row."""
    overall = steps.sum(axis=0) + 0.5
    smoothed = (steps + (UNSEEN_STEP + overall / overall.sum())).astype(np.float32)
    chance = smoothed / smoothed.sum(axis=1, keepdims=True)
    log = np.log(chance)
    return (chance * log).sum(axis=1, keepdims=True) - log
