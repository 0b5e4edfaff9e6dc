"""A small neural network that guesses an activity from clues, and whether it shares its instant.

The clues on one side of a gap add up to a row of hidden units. Three heads read those: one guesses the next
event from the past, one the previous event from the future, and one what lies between from their sum.
There are LANES hidden units, and it takes LANES questions at a time, so every step works on whole rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context import lanes
from mining.engines.anomaly.context.courses import Mask, Singles
from mining.engines.anomaly.context.lanes import LANES, Lanes, Rows, maximum, put, row, zeros
from mining.engines.anomaly.context.questions import FUTURE, PAST, Questions
from mining.engines.kernels import kernel
from mining.engines.view_kernels import inner_kernel

HEADS = 3
NEXT, PREVIOUS, BETWEEN, IN_PLACE = range(4)  # The last is BETWEEN again, with the gap's next event hidden.
SUREST_TIE = 4.0  # Log odds. Any two events can share an instant by chance.
FIRST_WEIGHTS = 0.35
HEAD_RATE, CLUE_RATE, BETWEEN_WEIGHT = 0.1, 0.15, 2.0
KEPT, CAUTION = 0.98, 1.0  # Of RMSprop's sums. The caution keeps a rare clue's first updates small.

Lessons = NDArray[np.uint32]  # Twice a gap's number, plus 1 to hide the event after it.
_u = np.uint64  # As an index, it spares the check for a negative one.


class Guesses(NamedTuple):
    """In natural logarithms, by [question, gap]."""

    surprise: Singles  # At the true answer.
    expected: Singles  # The surprise to be expected of such a question.
    nothing: Singles  # The surprise had the answer been "nothing".
    something: Singles  # The surprise had it been any activity.
    likeliest: Singles  # Of the activities.


class Network(NamedTuple):
    # For each head, a row an answer and as many for "it is tied". Then a row a clue, and two for whether the
    # two sides share an instant.
    weights: Rows
    prior: Singles  # [head, answer]: the log of how often it was the answer.

    @classmethod
    def untaught(cls, questions: Questions, answers: int, random: np.random.Generator) -> "Network":
        prior = np.zeros((HEADS, answers + -answers % lanes.ROWS_AT_ONCE), np.float32)
        prior[:, answers:] = -1000
        weights = random.random((2 * prior.size + questions.variety + 2, LANES), np.float32)
        return cls((2 * weights - 1) * FIRST_WEIGHTS, prior)

    def taught(self, questions: Questions, lessons: Lessons) -> "Network":
        """A copy that has had these lessons, in order."""
        rows = len(self.weights)
        network = Network(zeros(rows), self.prior.copy())
        network.weights[:] = self.weights
        changes = _Changes(zeros(rows), zeros(rows), np.zeros(rows, np.bool_))
        _learn(network, questions, lessons, _Work.of(self), changes)
        return network

    def guess(self, questions: Questions) -> Guesses:
        gaps = len(questions.tied)
        figures = zeros(9, IN_PLACE + 1, -(-gaps // LANES))
        _guess(self, questions, _Work.of(self), figures)
        by_gap = figures.reshape(*figures.shape[:2], -1)[..., :gaps]
        right, is_event, expected, nothing, something, whole, odds, tied, likeliest = by_gap
        shift, against = np.log(whole), np.exp(odds)
        if_apart = np.log(1 + against)
        return Guesses(
            shift - right + is_event * (if_apart - odds * tied),
            shift - expected + is_event * (if_apart - odds * against / (1 + against)),
            shift - nothing,
            shift - np.log(something),
            likeliest,
        )


class _Work(NamedTuple):
    """A batch of questions on its way through the network."""

    right: NDArray[np.uint16]  # [head, question]
    tied: Rows  # [head, question]
    hidden: Rows  # [head, question, unit]
    blames: Rows  # [head, question, unit]
    # These serve one head at a time.
    across: Rows  # [unit, question]
    logs: Rows  # [answer, question], less the highest.
    chances: Rows  # [answer, question]. They have yet to be divided by their sum.
    odds: Rows  # [0, question]: the log odds that the true answer is tied.

    @classmethod
    def of(cls, network: Network) -> "_Work":
        right, answers = np.zeros((HEADS, LANES), np.uint16), network.prior.shape[1]
        return cls._make(
            [right, zeros(HEADS), *zeros(2, HEADS, LANES), zeros(LANES), *zeros(2, answers), zeros(1)]
        )


class _Changes(NamedTuple):
    """For each row of weights."""

    slopes: Rows  # Summed over the batch.
    squares: Rows  # Of the slopes so far.
    is_touched: Mask


@inner_kernel
def _sum_of_clues(of_clue: Rows, clues: NDArray[np.uint16], begin: np.uint32) -> Lanes:
    units, place = lanes.broadcast(0), _u(begin)
    while clues[place]:
        units += row(of_clue, clues[place])
        place += _u(1)
    return units


@inner_kernel
def _pose(
    of_clue: Rows, questions: Questions, lesson: Any, past: Lanes, future: Lanes, lane: int, work: _Work
) -> int:
    """Puts a question to each head. Gives the clue for whether its two sides share an instant."""
    gap, hides = _u(lesson >> 1), _u(lesson & 1)
    to_last, to_next, answer = questions.tied[gap], questions.tied[gap + hides], questions.answer
    # Not the length of the wait, which would give a hidden event away.
    within = len(of_clue) - 1 - (to_last & to_next)
    put(work.hidden, NEXT * LANES + lane, maximum(past, 0))
    put(work.hidden, PREVIOUS * LANES + lane, maximum(future, 0))
    put(work.hidden, BETWEEN * LANES + lane, maximum(past + future + row(of_clue, within), 0))
    work.right[NEXT, lane], work.tied[NEXT, lane] = answer[PAST, gap], to_last
    work.right[PREVIOUS, lane], work.tied[PREVIOUS, lane] = answer[FUTURE, gap + hides], to_next
    work.right[BETWEEN, lane], work.tied[BETWEEN, lane] = answer[PAST, gap] * hides, to_last | to_next
    return within


@inner_kernel
def _answer(network: Network, head: int, work: _Work) -> Lanes:
    """Gives the sum of each question's chances."""
    prior, hidden, right, logs = network.prior[head], work.hidden[head], work.right[head], work.logs
    of_answer = network.weights[2 * head * len(prior) :]
    for lane in range(LANES):
        work.odds[0, lane] = lanes.sum_lanes(row(hidden, lane) * row(of_answer, len(prior) + right[lane]))
    lanes.transpose(hidden, work.across)
    lanes.matmul(of_answer, work.across, logs)
    highest, whole = lanes.broadcast(-1e30), lanes.broadcast(0)
    for one in range(len(prior)):
        highest = maximum(highest, row(logs, one) + prior[one])
    for one in range(len(prior)):
        log = maximum(row(logs, one) + prior[one] - highest, -25)
        chance = lanes.exp(log)
        put(logs, one, log)
        put(work.chances, one, chance)
        whole += chance
    return whole


@kernel
def _guess(network: Network, questions: Questions, work: _Work, figures: Rows) -> None:
    clues, begin, last = questions.clues, questions.begin, len(questions.tied) - 1
    of_clue, sides = network.weights[2 * network.prior.size :], np.empty((2 * LANES + 2, LANES), np.float32)
    for batch in range(figures.shape[2]):
        for lane in range(LANES + 1):
            for side in range(2):
                gap = _u(min(batch * LANES + lane, last))
                put(sides, 2 * lane + side, _sum_of_clues(of_clue, clues, begin[side, gap]))
        for hides in range(2):
            for lane in range(LANES):
                past, future = row(sides, 2 * lane + PAST), row(sides, 2 * (lane + hides) + FUTURE)
                lesson = 2 * min(batch * LANES + lane, last - hides) + hides
                _pose(of_clue, questions, lesson, past, future, lane, work)
            for head in range(hides * BETWEEN, HEADS):
                _note(network, head, work, figures, (head + hides) * figures.shape[2] + batch)


@inner_kernel
def _note(network: Network, head: int, work: _Work, figures: Rows, place: int) -> None:
    logs, chances, right, whole = work.logs, work.chances, work.right[head], _answer(network, head, work)
    expected, best = row(chances, 0) * row(logs, 0), lanes.broadcast(-99)
    something = likeliest = lanes.broadcast(0)
    for one in range(1, len(logs)):
        log, chance = row(logs, one), row(chances, one)
        expected += chance * log
        something += chance
        likeliest, best = lanes.where_greater(log, best, one, likeliest), maximum(log, best)
    spare = work.across
    for lane in range(LANES):
        spare[0, lane], spare[1, lane] = logs[right[lane], lane], right[lane] > 0
    odds = lanes.minimum(maximum(row(work.odds, 0), -SUREST_TIE), SUREST_TIE)
    found = row(spare, 0), row(spare, 1), expected / whole, row(logs, 0), something, whole, odds
    for number, figure in enumerate((*found, row(work.tied, head), likeliest)):
        put(figures, number * figures.shape[1] * figures.shape[2] + place, figure)


@kernel
def _learn(network: Network, questions: Questions, lessons: Lessons, work: _Work, changes: _Changes) -> None:
    clues, begin, answer, first = questions.clues, questions.begin, questions.answer, 2 * network.prior.size
    counts = np.zeros(network.prior.shape, np.int32)
    for lesson in lessons:
        gap, hides = _u(lesson >> 1), _u(lesson & 1)
        counts[NEXT, answer[PAST, gap]] += 1
        counts[PREVIOUS, answer[FUTURE, gap + hides]] += 1
        counts[BETWEEN, answer[PAST, gap] * hides] += 1
    for head in range(HEADS):
        for one in range(len(counts[head])):
            network.prior[head, one] += np.log(counts[head, one] + 0.5)

    of_clue, slopes, is_touched = network.weights[first:], changes.slopes[first:], changes.is_touched[first:]
    begins, within = np.empty((LANES, 2), np.uint32), np.empty(LANES, np.uint32)
    touched = np.empty(len(network.weights) + 1, np.uint32)
    for done in range(0, len(lessons) - LANES + 1, LANES):
        batch = lessons[done : done + LANES]
        for lane, lesson in enumerate(batch):
            for side in range(2):
                begins[lane, side] = begin[side, _u((lesson >> 1) + (lesson & side))]
                lanes.prefetch(clues, begins[lane, side])
        for lane, lesson in enumerate(batch):
            past = _sum_of_clues(of_clue, clues, begins[lane, PAST])
            future = _sum_of_clues(of_clue, clues, begins[lane, FUTURE])
            within[lane] = _pose(of_clue, questions, np.int64(lesson), past, future, lane, work)
        for head in range(HEADS):
            _blame(network, head, work, changes)
        for lane in range(LANES):
            both = row(work.blames, BETWEEN * LANES + lane) * BETWEEN_WEIGHT
            put(slopes, within[lane], row(slopes, within[lane]) + both)
            is_touched[within[lane]] = True
            for side in range(2):
                blame, place = both + row(work.blames, side * LANES + lane), _u(begins[lane, side])
                while clues[place]:
                    clue = clues[place]
                    put(slopes, clue, row(slopes, clue) + blame)
                    is_touched[clue] = True
                    place += _u(1)
        _change(network, changes, touched, 1 - done / len(lessons))


@inner_kernel
def _blame(network: Network, head: int, work: _Work, changes: _Changes) -> None:
    """Finds the slopes of a head's rows, and of its hidden units."""
    hidden, right, blames, errors = work.hidden[head], work.right[head], work.blames[head], work.chances
    slopes, first, ties = changes.slopes, 2 * head * len(errors), (2 * head + 1) * len(errors)
    share = 1 / _answer(network, head, work)
    for one in range(len(errors)):
        put(errors, one, row(errors, one) * share)
        changes.is_touched[_u(first + one)] = True
    for lane in range(LANES):
        errors[right[lane], lane] -= 1
    against = lanes.exp(lanes.minimum(maximum(0 - row(work.odds, 0), -12), 12))
    put(work.odds, 0, 1 / (1 + against) - row(work.tied, head))
    lanes.matmul(errors.T, network.weights[first:], blames)
    lanes.matmul(errors, hidden, slopes[first:ties])
    for lane in range(LANES):
        tie, error, units = _u(ties + right[lane]), work.odds[0, lane] * (right[lane] > 0), row(hidden, lane)
        put(
            blames,
            lane,
            lanes.where_greater(units, 0, row(blames, lane) + error * row(network.weights, tie), 0),
        )
        put(slopes, tie, row(slopes, tie) + error * units)
        changes.is_touched[tie] = True


@inner_kernel
def _change(network: Network, changes: _Changes, touched: NDArray[np.uint32], pace: float) -> None:
    """A step of RMSprop, for the rows that the batch has touched."""
    (weights, prior), (slopes, squares, is_touched), count = network, changes, 0
    for one in range(len(weights)):
        touched[_u(count)] = one
        count += is_touched[one]
    head_rate, clue_rate = np.float32(pace * HEAD_RATE), np.float32(pace * CLUE_RATE)
    for one in touched[:count]:
        slope, rate = row(slopes, one), head_rate if one < 2 * prior.size else clue_rate
        squared = row(squares, one) * KEPT + slope * slope
        put(squares, one, squared)
        put(weights, one, row(weights, one) - rate * slope * lanes.rsqrt(squared + CAUTION))
        put(slopes, one, lanes.broadcast(0))
        is_touched[one] = False
