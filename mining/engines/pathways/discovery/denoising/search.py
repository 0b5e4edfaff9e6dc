"""Shortens a description by local search: steps move between lanes, split in two, or fuse again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from mining.engines.pathways.discovery.concurrency import Branch
from mining.engines.pathways.discovery.denoising.coding import Floats
from mining.engines.pathways.discovery.denoising.description import COPY_BITS, MIN_COPY, Description
from mining.engines.pathways.discovery.denoising.moves import Moves, Neighbours
from mining.engines.pathways.discovery.denoising.nesting import Nesting
from mining.engines.pathways.grouping import Flags, Ints
from mining.engines.stats.entropy import x_log_x

GAIN = 1.0  # In bits. Less is no reason to change.
SPLITS_TRIED = 3


def shortest(descriptions: Iterable[Description]) -> Description:
    return min(descriptions, key=lambda each: each.bits)


def renested(best: Description) -> Description:
    """Take the best move of each symbol in turn, until none helps."""
    neighbours = Neighbours(best)
    moves, symbol, idle, tried = Moves(best, neighbours), 0, 0, set[bytes]()
    while idle < len(best.nesting.lane_of) and best.budget.left > 0:
        symbol, idle = (symbol + 1) % len(best.nesting.lane_of), idle + 1
        bits, nesting = _best_of(best, moves.around(symbol), best, tried)
        if bits < best.bits - GAIN and (better := best.nested(nesting)).bits < best.bits:
            best, idle, tried = better, 0, set()
            moves = Moves(best, neighbours)
    return best


def grafted(best: Description, others: Iterable[Branch]) -> Description:
    """Take over each section of other nestings that helps. Single moves might not lead there."""
    sections = [section for other in others for section in other.sections]
    for section in sections:
        sections += [inner for branch in section for inner in branch.sections]
        nesting, steps = best.nesting, [step for branch in section for step in branch.activities]
        lanes = sorted({int(nesting.lane_of[each]) for step in steps for each in nesting.enclosing[step]})
        bits, nesting = _best_of(best, (nesting.with_graft(section, lane) for lane in lanes), best, set())
        if bits < best.bits - GAIN:
            best = best.nested(nesting)
    return best


def with_copies(best: Description) -> Description:
    """Split each step in two, and fuse each two of one activity, where that helps."""
    for step in range(best.nesting.steps):
        if best.budget.left > 0 and step < best.nesting.steps:
            splits = [_split(best, events) for events in _divisions(best, step)]
            if splits and (split := _settled(shortest(splits))).bits < best.bits - GAIN:
                best = split
    return fused(_settled(best))


def has_split_saving(description: Description, bits: float) -> bool:
    """Return whether splitting some step in two saves so many bits, even before its events have settled."""
    return any(
        _split(description, events).bits < description.bits - bits
        for step in np.argsort(-description.sizes, kind="stable").tolist()
        for events in _divisions(description, step)
    )


def fused(best: Description) -> Description:
    while best.budget.left > 0:
        activity = best.activity_of.tolist()
        pairs = [(a, b) for a, b in combinations(range(len(activity)), 2) if activity[a] == activity[b]]
        options = (
            best.with_steps(np.where(best.step == gone, kept, best.step))
            for pair in pairs
            for gone, kept in (pair, pair[::-1])
        )
        if not pairs or (better := shortest(options)).bits >= best.bits:
            break
        best = better
    return best


def _best_of(
    description: Description, nestings: Iterable[Nesting], rival: Description, tried: set[bytes]
) -> tuple[float, Nesting]:
    best = np.inf, description.nesting
    for nesting in nestings:
        key = nesting.lane_of.tobytes() + nesting.section_of.tobytes()
        if key not in tried and description.budget.left > 0:
            tried.add(key)
            if (bits := description.bits_with(nesting, rival)) < best[0]:
                best = bits, nesting
    return best


def _settled(best: Description) -> Description:
    """Let events change between the steps of their activity, until that no longer helps."""
    while best.budget.left > 0 and (better := best.with_steps(best.reassigned())).bits < best.bits - GAIN:
        best = better
    return best


def _split(description: Description, events: Ints) -> Description:
    """Give these events a step of their own, and move it, or the step that they leave, to its best place."""
    old, new, step = int(description.step[events[0]]), description.nesting.steps, description.step.copy()
    step[events] = new
    split = replace(
        description, step=step, nesting=description.nesting.with_step(description.nesting.lane_of[old])
    )
    moves = Moves(split, Neighbours(split))
    placings = (each for own in (old, new) for each in moves.placings(frozenset([own]), own))
    bits, nesting = _best_of(split, placings, split, set())
    return split.nested(nesting) if bits < split.bits else split


def _divisions(description: Description, step: int) -> Iterator[Ints]:
    """Yield a few sets of a step's events that may be another step.

    Each is told by what came earlier, later, just before or just after, and says much about both neighbours.
    """
    traces, size, steps = description.traces, description.nesting.steps, description.step
    events = np.flatnonzero(steps == step)
    if len(events) < 2 * MIN_COPY:
        return
    places, trace = np.arange(len(steps)), traces.trace[events]
    first, last = np.full((traces.count, size), len(steps)), np.full((traces.count, size), -1)
    first[traces.trace[::-1], steps[::-1]], last[traces.trace, steps] = places[::-1], places
    # Events of other branches say nothing about a step's place in its own.
    lane = description.nesting.lane_of[step]
    chains = description.nesting.enclosing
    beside = {each for symbol in chains[step][1:] for each in description.nesting.lanes_of(symbol)}
    beside -= {lane, *description.nesting.lane_of[chains[step]]}
    is_ordered = np.array([beside.isdisjoint(description.nesting.lane_of[chain]) for chain in chains])
    ordered = np.flatnonzero(is_ordered[steps])
    at, padded = np.searchsorted(ordered, events), np.append(ordered, -1)
    sides = []
    for near in (padded[at - 1], padded[at + 1]):
        neighbour = np.where((near >= 0) & (traces.trace[near] == trace), steps[near], size)
        sides.append(neighbour)
    earlier, later = first[trace] < events[:, None], last[trace] > events[:, None]
    neighbours = (side[:, None] == np.arange(size + 1) for side in sides)
    features = np.hstack([earlier, later, earlier | later, *neighbours])
    held = features.sum(axis=0)
    features = features[:, (held >= MIN_COPY) & (held <= len(events) - MIN_COPY)]
    before, after = (_information(features, side, size + 1) for side in sides)
    held = features.sum(axis=0)
    # Saying which of the two steps an event has costs bits, and knowing it saves some on each side.
    gain = before + after - (x_log_x(len(events)) - x_log_x(held) - x_log_x(len(events) - held))
    taken: list[Flags] = []
    repeats = [each[:, step] for each in (earlier, later) if each[:, step].sum() >= MIN_COPY]
    promising = [features[:, each] for each in np.argsort(-gain, kind="stable") if gain[each] > COPY_BITS / 2]
    for chosen in [*promising[:1], *repeats, *promising[1:]]:
        if len(taken) < SPLITS_TRIED and all(0.03 < (chosen != other).mean() < 0.97 for other in taken):
            taken.append(chosen)
            yield events[chosen]


def _information(features: Flags, classes: Ints, class_count: int) -> Floats:
    """Return the bits that each feature tells about the class, over all rows."""
    rows, held = np.nonzero(features)
    within = np.bincount(held * class_count + classes[rows], minlength=features.shape[1] * class_count)
    within, whole = within.reshape(-1, class_count), np.bincount(classes, minlength=class_count)

    def entropy(counts: Ints) -> Floats:
        return x_log_x(counts.sum(axis=-1)) - x_log_x(counts).sum(axis=-1)

    return np.asarray(entropy(whole) - entropy(within) - entropy(whole - within), np.float64)
