"""Leaves out the questions whose answers only tell that a stay under constant watch was long, or short."""

import numpy as np
import polars as pl

from mining.engines.anomaly.priority.asking import Asker, Tree
from mining.engines.anomaly.priority.groups import Groups, route
from mining.engines.anomaly.priority.questions import Asks, Question, answer
from mining.engines.anomaly.priority.timeline import Floats
from mining.engines.anomaly.series.steps import follows_length, repeated_by_length
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.summary import stays

MIN_PARTIAL_CORRELATION = 0.2


def without_length_effects(trees: list[Tree], asker: Asker) -> list[Tree]:
    timeline, activities = asker.timeline, asker.activities
    lengths, routine = stays(timeline.log), set(repeated_by_length(timeline.log))

    def is_telling(question: Question, groups: Groups) -> bool:
        asks, activity, other = question
        if asks in (Asks.RESULT, Asks.RESOURCE, Asks.AMOUNT):
            return True
        # Two routines each keep their own schedule, unless one gives a result that the other may wait for.
        is_wait = asks == Asks.WAIT and activity != other and not activities.has_results[other]
        if is_wait and routine >= {activities.names[activity], activities.names[other]}:
            return False
        answers = answer(question, timeline, asker.context, asker.resources)
        if not follows_length(answers.value, lengths[answers.case]):
            return True
        # A sicker patient may be owed more care and also stay longer. Then the tree still predicts it.
        if not question.is_timed or len(groups) == 1 or asker.is_history[groups["feature"][0]]:
            return False
        rows, counts = (answers.case, answers.anchor, answers.value), np.zeros((len(groups), 3), np.int64)
        cases, events, _ = asker.context
        group, _ = route(groups, 0, cases, events, *rows, question.offset(activities), counts)
        own = _partial_correlation(answers.value, groups["usual"][group], lengths[answers.case])
        return own > max(MIN_PARTIAL_CORRELATION, 4 / np.sqrt(len(group)))

    return [tree for tree in trees if is_telling(*tree)]


def _partial_correlation(one: Floats, other: Floats, given: Ints) -> float:
    """Return Spearman's correlation of two columns, once what a third explains is taken out of both."""
    ranks = [pl.Series(it).rank().to_numpy() for it in (one, other, given)]
    if not np.ptp(ranks[1]):
        return 0
    (_, both, first), (_, _, second), _ = np.corrcoef(ranks)
    return float((both - first * second) / np.sqrt(max((1 - first**2) * (1 - second**2), 1e-9)))
