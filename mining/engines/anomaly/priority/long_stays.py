"""Leaves out the questions whose answers only tell that a stay under constant watch was long, or short."""

from mining.engines.anomaly.priority.asking import Asker, Tree
from mining.engines.anomaly.priority.questions import Asks, Question, answer
from mining.engines.anomaly.series.steps import follows_length, repeated_by_length
from mining.engines.logs.summary import stays


def without_length_effects(trees: list[Tree], asker: Asker) -> list[Tree]:
    timeline, activities = asker.timeline, asker.activities
    lengths, routine = stays(timeline.log), set(repeated_by_length(timeline.log))

    def is_telling(question: Question) -> bool:
        asks, activity, other = question
        if asks in (Asks.RESULT, Asks.RESOURCE, Asks.AMOUNT):
            return True
        # Two routines each keep their own schedule, unless one gives a result that the other may wait for.
        is_wait = asks == Asks.WAIT and activity != other and not activities.has_results[other]
        if is_wait and routine >= {activities.names[activity], activities.names[other]}:
            return False
        answers = answer(question, timeline, asker.context, asker.resources)
        return not follows_length(answers.value, lengths[answers.case])

    return [tree for tree in trees if is_telling(tree[0])]
