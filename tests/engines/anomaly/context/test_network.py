import numpy as np
import pytest

from mining.engines.anomaly.context import network
from mining.engines.anomaly.context.courses import Courses, Names
from mining.engines.anomaly.context.network import BETWEEN, IN_PLACE, NEXT, PREVIOUS, Network
from mining.engines.anomaly.context.questions import FUTURE, PAST, Answers, ask
from mining.engines.logs.event_log import EventLog
from tests.engines.anomaly.context.recount import traces
from tests.engines.anomaly.context.tangled import tangled_log

LOG = tangled_log(5)
COURSES = Courses.of(LOG, Names.of(LOG))
ANSWERS = Answers.of(COURSES)


def clues_at(questions, side, gap):
    rest = questions.clues[questions.begin[side, gap] :]
    return rest[: np.argmin(rest)]


def plainly(weights, prior, questions, head, gap, hides):
    """The log chances of the answers, and the surprise at the true one."""
    of_clue, size = weights[2 * prior.size :], prior.shape[1]
    past, future = (
        of_clue[clues_at(questions, *it)].sum(axis=0) for it in ((PAST, gap), (FUTURE, gap + hides))
    )
    ties = questions.tied[[gap, gap + hides]]
    hidden, right, tied = [
        (past, questions.answer[PAST, gap], ties[0]),
        (future, questions.answer[FUTURE, gap + hides], ties[1]),
        (past + future + of_clue[-1 - ties.all()], questions.answer[PAST, gap] * hides, ties.any()),
    ][head]
    logs, odds = (weights[2 * head * size :][: 2 * size] @ hidden.clip(0)).reshape(2, size)
    logs = logs + prior[head] - np.logaddexp.reduce(logs + prior[head])
    odds = odds[right].clip(-network.SUREST_TIE, network.SUREST_TIE)
    return logs, -logs[right] + (right > 0) * np.logaddexp(0, -odds if tied else odds)


@pytest.fixture(scope="module")
def questions():
    return ask(COURSES, ANSWERS)


def test_guesses_are_those_of_plain_arithmetic(questions):
    random = np.random.default_rng(0)
    lessons = random.integers(2 * len(questions.tied) - 2, size=3000).astype(np.uint32)
    taught = Network.untaught(questions, ANSWERS.count, random).taught(questions, lessons)
    guesses = taught.guess(questions)
    for gap in [*range(70), len(questions.tied) - 2]:
        for question in (NEXT, PREVIOUS, BETWEEN, IN_PLACE):
            logs, surprise = plainly(*taught, questions, min(question, BETWEEN), gap, question == IN_PLACE)
            assert guesses.surprise[question, gap] == pytest.approx(surprise, abs=0.02)
            assert guesses.nothing[question, gap] == pytest.approx(-logs[0], abs=0.02)
            assert guesses.likeliest[question, gap] == 1 + logs[1:].argmax()


def test_a_lesson_moves_each_weight_down_its_slope(questions):
    random = np.random.default_rng(1)
    lessons = random.integers(2 * len(questions.tied) - 2, size=network.LANES).astype(np.uint32)
    before = Network.untaught(questions, ANSWERS.count, random)
    after = before.taught(questions, lessons)

    def loss(weights, emphasis):
        asked = [(head, *divmod(int(lesson), 2)) for lesson in lessons for head in range(network.HEADS)]
        return sum(
            emphasis ** (it[0] == BETWEEN) * plainly(weights, after.prior, questions, *it)[1] for it in asked
        )

    moved = np.argwhere(after.weights != before.weights)
    for place in map(tuple, random.permutation(moved)[:25]):
        is_clue = place[0] >= 2 * before.prior.size
        rate, emphasis = (network.CLUE_RATE, network.BETWEEN_WEIGHT) if is_clue else (network.HEAD_RATE, 1)
        weights, nudged = (before.weights.astype(float) for _ in range(2))
        nudged[place] += 1e-6
        slope = (loss(nudged, emphasis) - loss(weights, emphasis)) / 1e-6
        step = rate * slope / np.sqrt(slope**2 + network.CAUTION)
        assert before.weights[place] - after.weights[place] == pytest.approx(step, abs=0.005)


def test_a_gap_is_told_nothing_of_its_other_side(questions):
    gap = 0
    for events in traces(LOG)[:25]:
        for cut in range(1, len(events)):
            parts = EventLog.of({"past": events[:cut], "future": events[cut:]})
            apart = ask(Courses.of(parts, COURSES.names), ANSWERS)
            assert clues_at(questions, PAST, gap + cut).tolist() == clues_at(apart, PAST, cut).tolist()
            assert (
                clues_at(questions, FUTURE, gap + cut).tolist() == clues_at(apart, FUTURE, cut + 1).tolist()
            )
        gap += len(events) + 1
