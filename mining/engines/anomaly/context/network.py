"""A small neural network that guesses an activity from clues, and whether it shares its instant."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]
Codes = NDArray[np.int32]

HIDDEN = 64
SUREST_TIE = 5.0  # Log odds. Any two events can share an instant by chance.
LEARNING_RATE = 0.8
CAUTION = 60.0  # Adagrad's sums start here, which keeps a rare clue's first updates small.
SLIGHT_ERROR, SLIGHT_EVERY = 0.01, 8

# As `kernel`, but free to reorder sums, without which these loops cannot use vector instructions.
_vector_kernel = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
_f = np.float32


class Questions(NamedTuple):
    """A question's clues are ranges of one array, since neighbouring events share most of theirs."""

    clues: Codes
    ranges: Codes  # [question, range, begin and end]
    answer: Codes  # 0 is "nothing".
    tied: NDArray[np.bool_]
    clue_count: int


class Guesses(NamedTuple):
    """In natural logarithms."""

    surprise: NDArray[Any]  # At the true answer.
    expected: NDArray[Any]  # The surprise to be expected of such a question.
    nothing: NDArray[Any]  # The surprise had the answer been "nothing".
    something: NDArray[Any]  # The surprise had it been any activity.
    likeliest: Codes  # Of the activities.


@dataclass(frozen=True, eq=False)
class Network:
    inner: Weights  # [clue, hidden]
    outer: Weights  # [answer, hidden], and then as many rows for "it is tied".
    bias: Weights

    @classmethod
    def fit(
        cls, questions: Questions, lessons: NDArray[np.int64], answers: int, random: np.random.Generator
    ) -> "Network":
        """Learn from the questions numbered in `lessons`, in that order."""
        counts = np.bincount(questions.answer[lessons], minlength=answers) + 0.5
        network = cls(
            0.1 * random.standard_normal((questions.clue_count, HIDDEN), _f),
            0.1 * random.standard_normal((2 * answers, HIDDEN), _f),
            np.append(np.log(counts), np.zeros(answers)).astype(_f),
        )
        _learn(network.inner, network.outer, network.bias, *questions[:4], lessons, LEARNING_RATE, CAUTION)
        return network

    def guess(self, questions: Questions) -> Guesses:
        figures = np.empty((4, len(questions.answer)), _f)
        likeliest = np.empty(len(questions.answer), np.int32)
        _guess(self.inner, self.outer, self.bias, *questions[:4], figures, likeliest)
        return Guesses._make([*figures, likeliest])


@_vector_kernel
def _forward(
    inner: Weights,
    outer: Weights,
    bias: Weights,
    clues: Codes,
    ranges: Codes,
    answer: int,
    hidden: Weights,
    logs: Weights,
    chances: Weights,
) -> np.float32:
    """Fills in the hidden layer and each answer's chance, and gives the log odds that `answer` is tied."""
    width, answers = len(hidden), len(chances)
    for unit in range(width):
        hidden[unit] = 0
    for part in range(len(ranges)):
        for place in range(ranges[part, 0], ranges[part, 1]):
            clue = clues[place]
            for unit in range(width):
                hidden[unit] += inner[clue, unit]
    tied = bias[answers + answer]
    for unit in range(width):
        hidden[unit] = max(hidden[unit], _f(0))
        tied += outer[answers + answer, unit] * hidden[unit]
    highest = _f(-1e30)
    for row in range(answers):
        total = bias[row]
        for unit in range(width):
            total += outer[row, unit] * hidden[unit]
        logs[row] = total
        highest = max(highest, total)
    total = _f(0)
    for row in range(answers):
        logs[row] = max(logs[row] - highest, _f(-25))
        # exp(x) as (1 + x/256)^256: near enough, and unlike a call to exp it runs in vector lanes.
        chance = _f(1) + logs[row] * _f(1 / 256)
        for _ in range(8):
            chance *= chance
        chances[row] = chance
        total += chance
    shift = np.log(total)
    for row in range(answers):
        chances[row] /= total
        logs[row] -= shift
    return min(max(tied, _f(-12)), _f(12))


@_vector_kernel
def _learn(
    inner: Weights,
    outer: Weights,
    bias: Weights,
    clues: Codes,
    ranges: Codes,
    answer: Codes,
    tied: NDArray[np.bool_],
    lessons: NDArray[np.int64],
    rate: float,
    caution: float,
) -> None:
    """Adagrad with one sum a row, a question at a time, slowing to a stop."""
    width, answers = inner.shape[1], len(bias) // 2
    hidden, blame = np.empty(width, _f), np.empty(width, _f)
    logs, errors = np.empty(answers, _f), np.empty(answers, _f)
    inner_sums, outer_sums = np.full(len(inner), _f(caution)), np.full(len(outer), _f(caution))
    for done, question in enumerate(lessons):
        pace, right = _f(rate * (1 - done / len(lessons))), answer[question]
        odds = _forward(inner, outer, bias, clues, ranges[question], right, hidden, logs, errors)
        errors[right] -= 1
        size = _f(0)
        for unit in range(width):
            size += hidden[unit] * hidden[unit]
            blame[unit] = 0
        for turn in range(answers + (right > 0)):
            if turn < answers:
                row, error = turn, errors[turn]
            else:
                row, error = answers + right, _f(1 / (1 + np.exp(-odds)) - tied[question])
            # Most answers are all but ruled out. Their rows take turns, with steps that much larger.
            if abs(error) < _f(SLIGHT_ERROR):
                if (done + row) % SLIGHT_EVERY:
                    continue
                error *= _f(SLIGHT_EVERY)
            outer_sums[row] += error * error * size
            step = pace * error / np.sqrt(outer_sums[row])
            bias[row] -= step
            for unit in range(width):
                blame[unit] += error * outer[row, unit]
                outer[row, unit] -= step * hidden[unit]
        size = _f(0)
        for unit in range(width):
            blame[unit] = blame[unit] if hidden[unit] > 0 else _f(0)
            size += blame[unit] * blame[unit]
        for part in range(ranges.shape[1]):
            for place in range(ranges[question, part, 0], ranges[question, part, 1]):
                clue = clues[place]
                inner_sums[clue] += size
                step = pace / np.sqrt(inner_sums[clue])
                for unit in range(width):
                    inner[clue, unit] -= step * blame[unit]


@_vector_kernel
def _guess(
    inner: Weights,
    outer: Weights,
    bias: Weights,
    clues: Codes,
    ranges: Codes,
    answer: Codes,
    tied: NDArray[np.bool_],
    figures: Weights,
    likeliest: Codes,
) -> None:
    answers = len(bias) // 2
    hidden, logs, chances = np.empty(inner.shape[1], _f), np.empty(answers, _f), np.empty(answers, _f)
    for question, right in enumerate(answer):
        odds = _forward(inner, outer, bias, clues, ranges[question], right, hidden, logs, chances)
        surprise, expected, something, best = -logs[right], -chances[0] * logs[0], _f(0), 1
        for row in range(1, answers):
            expected -= chances[row] * logs[row]
            something += chances[row]
        for row in range(2, answers):
            if logs[row] > logs[best]:
                best = row
        if right > 0:
            odds = min(max(odds, _f(-SUREST_TIE)), _f(SUREST_TIE))
            if_apart = np.log(_f(1) + np.exp(odds))
            surprise += if_apart - odds if tied[question] else if_apart
            expected += if_apart - odds * np.exp(odds - if_apart)
        figures[0, question] = surprise
        figures[1, question] = expected
        figures[2, question] = -logs[0]
        figures[3, question] = -np.log(something)
        likeliest[question] = best
