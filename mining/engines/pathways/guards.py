"""Learns which results open which way on from a step, with cut points for results that are numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.model import Guard, number_words
from mining.engines.pathways.traces import Flags, Ints

MOST_NAMED_RESULTS = 30  # More are free text, which decides nothing and must not end up in a model.
MOST_NAMED_NUMBERS = 6  # As in a grade from 0 to 5.
MOST_COMBINATIONS = 64
CHANCE = 1e-3  # A result never taking a way must be less likely than this by chance, to close the way.

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Classes:
    """The results of some events, sorted into a few classes."""

    of_event: Ints
    guards: list[Guard]


class Results:
    """A log's results, as names or as measurements."""

    def __init__(self, log: EventLog, cuts: Mapping[str, Sequence[float]]) -> None:
        self._log, self._cuts = log, cuts
        self._names = ["", *log.result.names]
        self._code, self._number = log.result.codes + np.int64(1), log.result.numbers
        activity, size = log.activity.codes.astype(np.int64), len(log.activity.names)
        _, first = np.unique(activity * len(self._names) + self._code, return_index=True)
        numeric = ~np.isnan(self._number)
        numbers = np.bincount(activity[first], numeric[first], size)
        texts = np.bincount(activity[first], minlength=size) - numbers
        measures = (numbers > MOST_NAMED_NUMBERS) | (2 * numbers > np.bincount(activity, numeric, size))
        measures |= np.isin(log.activity.names, list(cuts))
        self._measured = measures[activity] & numeric
        hardly_repeat = (texts > MOST_NAMED_NUMBERS) & (2 * texts > np.bincount(activity, ~numeric, size))
        self._free_text = ((texts > MOST_NAMED_RESULTS) | hardly_repeat)[activity] & ~self._measured
        self._free_text &= self._code > 0
        self.outcome = np.where(self._measured | self._free_text, 0, self._code)

    def examples(self, events: Ints) -> Ints:
        """One event for each named result, and one for all measurements."""
        return events[
            np.unique(np.where(self._measured[events], -1, self.outcome[events]), return_index=True)[1]
        ]

    def summary(self, events: Ints) -> dict[str, float]:
        """How often each named result came. Measurements are summed up as ten rounded, typical values."""
        measured = self._measured[events]
        codes, counts = np.unique(self.outcome[events[~measured]], return_counts=True)
        summary = {self._names[code]: float(count) for code, count in zip(codes, counts, strict=True)}
        if measured.any():
            typical = np.quantile(self._number[events[measured]], np.arange(0.05, 1, 0.1), method="nearest")
            for value in typical:
                name = number_words(float(f"{value:.4g}"))
                summary[name] = round(summary.get(name, 0) + float(measured.sum()) / 10, 1)
        return {} if set(summary) == {""} else summary

    def classes(self, events: Ints, way: Ints, possible: Ints) -> Classes | None:
        """None unless every event has a result that can be told. `possible` may hold further events."""
        if (events < 0).any() or self._free_text[events].any():
            return None
        activities = np.unique(self._log.activity.codes[events])
        if len(activities) > 1 and (self._measured[events].any() or not self._code[events].all()):
            return None  # Different tests share no scale, and "no result" would only tell which came last.
        possible = np.concatenate([events, possible])
        codes = np.unique(self.outcome[possible[~self._measured[possible]]])
        guards = [Guard(frozenset([self._names[code]])) for code in codes]
        of_event = np.searchsorted(codes, self._code[events])
        if self._measured[possible].any():
            measured = self._measured[events]
            values = self._number[events[measured]]
            cuts = sorted(set(self._cuts.get(self._log.activity[events[0]], ()))) or cut_points(
                values, way[measured]
            )
            of_event[measured] = len(codes) + np.searchsorted(cuts, values, side="right")
            guards += [Guard(ranges=(ends,)) for ends in pairwise([-math.inf, *cuts, math.inf])]
        return Classes(of_event, guards) if len(guards) > 1 else None


def learn_guards(
    sources: Sequence[Classes | None], way: Ints, tolerance: float
) -> list[list[tuple[Guard | None, ...]]]:
    """For each way, the guards on the sources: one tuple, or several where a combination of results decides.

    With no tolerance every instance keeps its way open. Every combination always keeps some way.
    """
    ways = int(way.max()) + 1
    known = {place: classes for place, classes in enumerate(sources) if classes}
    best: tuple[float, tuple[int, ...], Flags] = (0.0, (), np.ones((1, ways), bool))
    for size in range(1, 4 if len(known) <= 6 else 2):
        for places in combinations(known, size):
            shape = [len(known[place].guards) for place in places]
            if size > 1 and math.prod(shape) > MOST_COMBINATIONS:
                continue
            cell = np.ravel_multi_index([known[place].of_event for place in places], shape)
            seen = np.bincount(cell * ways + way, minlength=math.prod(shape) * ways).reshape(-1, ways)
            surprise, is_open = _open_ways(seen, tolerance, trust_few=size == 1 and len(known) == 1)
            if surprise > 1.1 * best[0]:
                best = surprise, places, is_open.reshape(*shape, ways)
    _, places, is_open = best
    if not places:
        return [[(None,) * len(sources)] for _ in range(ways)]
    guards = []
    for index in range(ways):
        boxes = _boxes(is_open[..., index])
        chosen = [{p: _union(known[p], part) for p, part in zip(places, box, strict=True)} for box in boxes]
        guards.append([tuple(box.get(place) for place in range(len(sources))) for box in chosen])
    return guards


def cut_points(values: Floats, way: Ints, depth: int = 3) -> list[float]:
    """Split where the next step's entropy falls most, while that pays for describing the cut (MDL)."""
    order = np.argsort(values, kind="stable")
    values, way = values[order], np.unique(way, return_inverse=True)[1][order]
    gaps = np.flatnonzero(np.diff(values) > 0)
    if not depth or not len(gaps) or not way.any():
        return []
    count, ways = len(values), int(way.max()) + 1
    below, above = gaps + 1, count - gaps - 1
    cost, whole = _x_log_x(below) + _x_log_x(above), float(_x_log_x(count))
    for index in range(ways):
        so_far = np.cumsum(way == index)
        cost -= _x_log_x(so_far[gaps]) + _x_log_x(so_far[-1] - so_far[gaps])
        whole -= float(_x_log_x(so_far[-1]))
    best = int(np.argmin(cost))
    if whole - cost[best] < math.log2(count) + ways:
        return []
    split = gaps[best] + 1
    return [
        *cut_points(values[:split], way[:split], depth - 1),
        _roundest(float(values[split - 1]), float(values[split])),
        *cut_points(values[split:], way[split:], depth - 1),
    ]


def _open_ways(seen: Ints, tolerance: float, *, trust_few: bool) -> tuple[float, Flags]:
    """Which ways stay open to each result, after the instances that chance would send the closed ones."""
    per_result, per_way, total = seen.sum(axis=1, keepdims=True), seen.sum(axis=0), seen.sum()
    expected = per_result * per_way / total
    unused = (seen <= tolerance * np.minimum(expected, per_way)) & (per_result > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance = np.minimum(
            per_result * np.log1p(-per_way / total), per_way * np.log1p(-per_result / total)
        )
    closed = unused & (by_chance < math.log(CHANCE))
    # Where the result alone tells the way, a rare result is believed too.
    if ((~unused).sum(axis=1) == 1)[per_result[:, 0] > 0].all() and (
        closed.any() or (trust_few and total < 30)
    ):
        closed = unused
    return float(expected[closed].sum()), ~closed


def _boxes(is_open: Flags) -> list[tuple[list[int], ...]]:
    """The open combinations, as a few products of classes."""
    if is_open.ndim == 1:
        return [(np.flatnonzero(is_open).tolist(),)] if is_open.any() else []
    alike: dict[bytes, list[int]] = {}
    for index, rest in enumerate(is_open):
        alike.setdefault(rest.tobytes(), []).append(index)
    return [
        (rows, *box) for group in alike.values() for rows, box in product([group], _boxes(is_open[group[0]]))
    ]


def _union(classes: Classes, chosen: list[int]) -> Guard | None:
    if len(chosen) == len(classes.guards):
        return None
    ranges: list[tuple[float, float]] = []
    for low, high in (ends for index in chosen for ends in classes.guards[index].ranges):
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == low else low, high))
    return Guard(
        frozenset(value for index in chosen for value in classes.guards[index].values), tuple(ranges)
    )


def _roundest(below: float, above: float) -> float:
    """The number with the fewest digits such that `below < number <= above`."""
    middle = below / 2 + above / 2
    for digits in range(16):
        if below < (number := float(f"{middle:.{digits}e}")) <= above:
            return number
    return above


def _x_log_x(counts: Ints | int) -> Floats:
    return np.asarray(counts * np.log2(np.maximum(counts, 1)), np.float64)
