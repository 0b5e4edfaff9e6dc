"""Fits the context detector to a log, and scores that log or another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from careweb.errors import Refusal
from mining.engines.anomaly.context.courses import Courses, Floats, Ints, Names
from mining.engines.anomaly.context.details import Norms, tally_details
from mining.engines.anomaly.context.evidence import Ceiling, Judge, Totals
from mining.engines.anomaly.context.explanation import explain
from mining.engines.anomaly.context.habits import Habits
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.questions import Answers
from mining.engines.anomaly.context.readers import fit_readers
from mining.engines.anomaly.context.reasons import Reason
from mining.engines.anomaly.context.tally import Tally
from mining.engines.kernels import in_threads
from mining.engines.logs.event_log import EventLog
from mining.engines.progress import Progress, part_of, silent

FOLDS, MOST_FOLDS = 5, 20
FEWEST_CASES = 10

Batch = tuple[Judge, Ints]


@dataclass(frozen=True, eq=False)
class Scored:
    model: Model
    score: Floats  # In case order. Higher is more unusual, and about 1 is ordinary.
    _log: EventLog
    _courses: Courses
    _judges: Sequence[Judge]
    _judge_of_case: Ints

    def reasons(self, cases: Sequence[int] | Ints, progress: Progress = silent) -> list[list[Reason]]:
        """Of these cases, in this order."""
        wanted = np.asarray(cases, np.int64)
        batches = _batches(self._courses, self._judges, self._judge_of_case, np.unique(wanted))
        found: dict[int, list[Reason]] = {}
        for done, (judge, batch) in enumerate(batches):
            progress(done / len(batches), "Finding the reasons")
            evidence = judge.weigh(self._courses.take(batch))
            told = explain(self.model, self._log.take(batch), evidence)
            found.update(zip(batch.tolist(), told, strict=True))
        return [found[case] for case in wanted.tolist()]


def fit(log: EventLog, seed: int = 0, progress: Progress = silent, *, folds: int | None = None) -> Scored:
    """Each case is scored by the network and tally of the other folds."""
    if log.case_count < FEWEST_CASES:
        raise Refusal(
            f"This log is too small to judge: what is usual is learnt from its other cases, so at least "
            f"{FEWEST_CASES} are needed, and it has {log.case_count}. "
            "Check that the case column is the right one."
        )
    folds = min(folds or FOLDS, log.case_count)
    if folds > MOST_FOLDS:
        raise Refusal(f"Each fold has a network of its own, so this method takes at most {MOST_FOLDS} folds.")
    courses = Courses.of(log, Names.of(log))
    line, equal = courses.line_up(seed)
    fold = np.argsort(line) % folds
    answers = Answers.of(courses)
    readers = fit_readers(courses, answers, line, fold, seed, part_of(progress, 0, 0.7))
    parts = [tally_details(courses.take(np.flatnonzero(fold == one))) for one in range(folds)]
    tally, others = Tally.sum_of(parts)
    judges = [Judge(answers, [reader], Norms.of(rest)) for reader, rest in zip(readers, others, strict=True)]
    # Equal cases are dealt to different folds, so that every fold learns a common course.
    # They share the first one's judge, so that they get the same score in whatever order they come.
    judge_of_case = fold[equal]
    batches = _batches(courses, judges, judge_of_case, np.arange(log.case_count))
    totals = _weigh(courses, batches, part_of(progress, 0.7, 1))
    ceiling = Ceiling.of(np.concatenate([part.flow for part in totals]))
    score = _scores(log, batches, totals, ceiling)
    model = Model(
        courses.names, answers, readers, tally, Habits.of(courses, answers), ceiling, np.sort(score)
    )
    return Scored(model, score, log, courses, judges, judge_of_case)


def apply(model: Model, log: EventLog, progress: Progress = silent) -> Scored:
    """Score new cases, each on its own."""
    courses, judge_of_case = Courses.of(log, model.names), np.zeros(log.case_count, np.int64)
    batches = _batches(courses, [model.judge], judge_of_case, np.arange(log.case_count))
    score = _scores(log, batches, _weigh(courses, batches, progress), model.ceiling)
    return Scored(model, score, log, courses, [model.judge], judge_of_case)


def _batches(courses: Courses, judges: Sequence[Judge], judge_of_case: Ints, cases: Ints) -> list[Batch]:
    return [
        (judge, batch)
        for number, judge in enumerate(judges)
        for batch in courses.batches(cases[judge_of_case[cases] == number])
    ]


def _weigh(courses: Courses, batches: list[Batch], progress: Progress) -> list[Totals]:
    def weigh(batch: Batch) -> Totals:
        return batch[0].weigh(courses.take(batch[1])).totals()

    return list(in_threads(weigh, batches, progress, "Scoring the cases"))


def _scores(log: EventLog, batches: list[Batch], totals: list[Totals], ceiling: Ceiling) -> Floats:
    score = np.empty(log.case_count)
    for (_, cases), part in zip(batches, totals, strict=True):
        score[cases] = part.scores(ceiling)
    return score
