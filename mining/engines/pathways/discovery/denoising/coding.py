"""The length in bits of a log's description, given its steps and their nesting.

Each lane is a Markov chain over its symbols. A run of a section also says which branches it holds, and how
they interleave. All is coded with the counts so far, so a pathway pays for every arrow that it needs.

A *link* is a row and a column of the table of counts. Rows are the symbols, the entries of lanes, and then
the forks of sections. Columns are the symbols, the exit and an overlap; for a fork, its set of branches.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import inlined, inner_kernel, kernel
from mining.engines.pathways.grouping import Ints

Floats = NDArray[np.float64]

WIDTH = 256  # Of the table of counts.
EXIT, OVERLAP = WIDTH - 1, WIDTH - 2
DEEPEST = 8
_IN_ROW, _FORK_ROWS = 7, 3  # A set of branches is told seven at a time.
MAX_BRANCHES = _IN_ROW * _FORK_ROWS
NEW_LINK = 0.5  # The weight of all the links that a row has not yet had.
OVERLAP_BITS = 10.0
# This share of turns goes to any branch alike. Without it, a few swapped events would pass for parallel work.
SHUFFLED = 0.15
FIRST_CHECK = 16  # A description is compared with its rival after this many traces, and at each doubling.
_NEVER = 1 << 62
# The rows of `Code.state`: five for lanes, three for sections, and a stack.
_NEXT, _HEAD, _BOUND, _BEGAN, _BIT, _BRANCHES, _HELD, _OPEN, _STACK = range(9)


class Events(NamedTuple):
    offsets: Ints
    step: Ints
    activity: Ints
    opens: Ints
    closes: Ints


class Code(NamedTuple):
    """A nesting made ready for coding, with the counts so far."""

    steps: int
    symbols: int
    lanes: int
    forks: int  # How many lanes are branches of a real section. Below 0 if the nesting is too deep or wide.
    paths: Ints  # For each step, its depth and then pairs of a lane and a symbol, from the innermost.
    state: Ints
    open_lanes: Ints
    counts: NDArray[np.int32]
    totals: Ints
    races: Floats  # For each depth and activity: turns taken, exposure, and their ratio.
    links: Ints  # Those of the last trace. The first place holds their number.


@kernel
def new_code(steps: int, lane_of: Ints, section_of: Ints, activities: int, longest: int) -> Code:
    symbols, lanes = len(lane_of), len(section_of)
    state, paths = np.zeros((9, symbols + lanes + 1), np.int64), np.zeros((steps, 2 * DEEPEST + 1), np.int64)
    forks = _trace_paths(steps, lane_of, section_of, state, paths) if symbols < OVERLAP else -1
    rows = symbols + lanes + _FORK_ROWS * (symbols - steps)
    return Code(
        steps,
        symbols,
        lanes,
        forks,
        paths,
        state,
        np.zeros((symbols + 1, MAX_BRANCHES), np.int64),
        np.zeros((rows, WIDTH), np.int32),
        np.zeros(rows, np.int64),
        np.ones((DEEPEST, activities, 3)),
        np.zeros(6 * DEEPEST * longest + 4, np.int64),
    )


@inner_kernel
def _trace_paths(steps: int, lane_of: Ints, section_of: Ints, state: Ints, paths: Ints) -> int:
    bit, branches = state[_BIT], state[_BRANCHES]
    for step in range(steps):
        lane = lane_of[step]
        while lane and not bit[lane]:
            section = section_of[lane]
            if branches[section] == MAX_BRANCHES:
                return -1
            bit[lane] = 1 << branches[section]
            branches[section] += 1
            lane = lane_of[section]
    for step in range(steps):
        lane, symbol, depth = lane_of[step], step, 0
        for _ in range(2 * DEEPEST):
            if depth < DEEPEST and (not lane or branches[section_of[lane]] > 1):
                paths[step, 2 * depth + 1], paths[step, 2 * depth + 2] = lane, symbol
                depth, symbol = depth + 1, section_of[lane]
                if not lane:
                    paths[step, 0] = depth
                    break
            lane = lane_of[section_of[lane]]
        if not paths[step, 0]:
            return -1
    forks = 0
    for section in range(steps, len(lane_of)):
        forks += branches[section] * (branches[section] > 1)
    return forks


@inlined
def _note(links: Ints, row: int, column: int) -> None:
    links[0] += 1
    links[links[0]] = row * WIDTH + column


@inlined
def _close(code: Code, section: int) -> None:
    """Note how a run began: its fork, each branch's first symbol, and the same for the runs within."""
    state, waiting = code.state, 1
    state[_STACK, 0] = section
    while waiting:
        waiting -= 1
        section = state[_STACK, waiting]
        if section < code.symbols:
            row = code.symbols + code.lanes + _FORK_ROWS * (section - code.steps)
            for part in range((state[_BRANCHES, section] + _IN_ROW - 1) // _IN_ROW):
                _note(code.links, row + part, state[_HELD, section] >> part * _IN_ROW & (1 << _IN_ROW) - 1)
        for place in range(state[_OPEN, section]):
            lane = code.open_lanes[section, place]
            first = state[_NEXT, lane]
            _note(code.links, code.symbols + lane, first)
            if first >= code.steps:
                state[_STACK, waiting] = first
                waiting += 1
        state[_HELD, section] = state[_OPEN, section] = 0


@inlined
def _turn(code: Code, section: int, depth: int, activity: int, learn: bool) -> float:
    """Return the chance that this activity's branch goes first, in a race of the branches' next events."""
    races, racing, total = code.races, code.state[_OPEN, section], 0.0
    for place in range(racing):
        total += races[depth, code.state[_HEAD, code.open_lanes[section, place]], 2]
    inverse = 1 / total
    chance: float = (1 - SHUFFLED) * races[depth, activity, 2] * inverse + SHUFFLED / racing
    if learn:
        races[depth, activity, 0] += 1
        for place in range(racing):
            head = code.state[_HEAD, code.open_lanes[section, place]]
            races[depth, head, 1] += inverse
            races[depth, head, 2] = races[depth, head, 0] / races[depth, head, 1]
    return chance


@inner_kernel
def _parse(code: Code, events: Events, trace: int, learn: bool) -> float:
    """List a trace's links, and return the bits of its interleaving and overlaps.

    It goes backwards, so that the branches met so far are those that still have an event to come.
    """
    state, paths, bits, chance = code.state, code.paths, 0.0, 1.0
    code.links[0] = 0
    for event in range(events.offsets[trace + 1] - 1, events.offsets[trace] - 1, -1):
        step, section = events.step[event], code.symbols
        for depth in range(paths[step, 0]):
            at = 2 * (paths[step, 0] - depth)
            lane, symbol = paths[step, at - 1], paths[step, at]
            if not state[_OPEN, section] or (lane and not state[_HELD, section] & state[_BIT, lane]):
                code.open_lanes[section, state[_OPEN, section]] = lane
                state[_OPEN, section] += 1
                state[_HELD, section] |= state[_BIT, lane]
                state[_NEXT, lane], state[_BEGAN, lane] = EXIT, _NEVER
            state[_HEAD, lane] = events.activity[event]
            if state[_OPEN, section] > 1:
                chance *= _turn(code, section, depth, events.activity[event], learn)
            following = state[_NEXT, lane]
            if symbol == step or symbol != following:
                if code.steps <= following < EXIT:
                    _close(code, following)
                _note(code.links, symbol, following)
                state[_NEXT, lane], state[_BOUND, lane] = symbol, state[_BEGAN, lane]
            if events.closes[event] > state[_BOUND, lane]:
                _note(code.links, symbol, OVERLAP)
                bits += OVERLAP_BITS
            state[_BEGAN, lane], section = events.opens[event], symbol
        if chance < 1e-200:
            bits, chance = bits - math.log2(chance), 1.0
    _close(code, code.symbols)
    return bits - math.log2(chance)


@inner_kernel
def _trace_bits(code: Code, events: Events, trace: int, learn: bool) -> float:
    bits, chance = _parse(code, events, trace, learn), 1.0
    for place in range(1, code.links[0] + 1):
        row, column = code.links[place] // WIDTH, code.links[place] % WIDTH
        if column != OVERLAP:
            seen = code.counts[row, column]
            choices = code.steps + 1 if row < code.symbols + code.lanes else 16 if column < 8 else 240
            chance *= (seen if seen else NEW_LINK / choices) / (code.totals[row] + NEW_LINK)
            code.totals[row] += learn
        code.counts[row, column] += learn
        if chance < 1e-200:
            bits, chance = bits - math.log2(chance), 1.0
    return bits - math.log2(chance)


@kernel
def describe(code: Code, events: Events, limits: Floats, so_far: Floats) -> tuple[float, int]:
    """Return the bits of all traces, and the events read. It gives up on passing one of the `limits`."""
    bits, check = 0.0, 0
    for trace in range(len(events.offsets) - 1):
        bits += _trace_bits(code, events, trace, len(limits) > 0)
        if trace + 1 == FIRST_CHECK << check:
            if bits > limits[check]:
                return math.inf, events.offsets[trace + 1]
            so_far[check], check = bits, check + 1
    return bits, events.offsets[-1]


@kernel
def try_nesting(
    steps: int, lane_of: Ints, section_of: Ints, activities: int, longest: int, events: Events, limits: Floats
) -> tuple[float, int, int]:
    """Return what `describe` does, and the number of branches, without handing the code to Python."""
    code = new_code(steps, lane_of, section_of, activities, longest)
    if code.forks < 0:
        return math.inf, 0, 0
    bits, read = describe(code, events, limits, np.empty(len(limits)))
    return bits, read, code.forks


@kernel
def list_links(code: Code, events: Events) -> tuple[Ints, Ints]:
    """Return the offsets of each trace's links, and the links."""
    offsets = np.zeros(len(events.offsets), np.int64)
    links = np.empty(4 * len(events.step) + len(code.links), np.int64)
    for trace in range(len(offsets) - 1):
        _parse(code, events, trace, len(offsets) < 0)
        offsets[trace + 1] = offsets[trace] + code.links[0]
        if offsets[trace + 1] > len(links):
            links = np.concatenate((links, links))
        for place in range(code.links[0]):
            links[offsets[trace] + place] = code.links[place + 1]
    return offsets, links[: offsets[-1]]


@kernel
def reassign(code: Code, events: Events, next_copy: Ints, reach: int) -> int:
    """Give events to other steps of their activity, alone or in pairs, while that shortens their trace.

    `next_copy` links the steps of each activity in a ring. Return the events read.
    """
    step, read, learn = events.step, 0, reach < 0
    for trace in range(len(events.offsets) - 1):
        begin, end, best = events.offsets[trace], events.offsets[trace + 1], -1.0
        for event in range(begin, end):
            own = step[event]
            if next_copy[own] != own and best < 0:
                best = _trace_bits(code, events, trace, learn)
            copy = next_copy[own]
            while copy != own:
                for other in range(event, min(end, event + reach)):
                    was, other_was = step[event], step[other]
                    if other == event or other_was == copy:
                        step[other] = was
                    elif other == event + 1 and next_copy[other_was] != other_was:
                        step[other] = next_copy[other_was]
                    else:
                        continue
                    step[event] = copy
                    bits, read = _trace_bits(code, events, trace, learn), read + end - begin
                    if bits < best - 1e-9:
                        best = bits
                    else:
                        step[other], step[event] = other_was, was
                copy = next_copy[copy]
    return read
