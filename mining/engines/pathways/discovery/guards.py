"""Learns which results open which way on from a step, with cut points for results that are numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import view_kernel
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.logs.free_text import HIDDEN
from mining.engines.pathways.grouping import Flags, Ints, ranks, value_counts
from mining.engines.pathways.model import Guard, number_words
from mining.engines.stats.entropy import x_log_x

MAX_NAMED_RESULTS = 30  # More are free text, which decides nothing and must not end up in a model.
MAX_NAMED_NUMBERS = 6  # As in a grade from 0 to 5.
MAX_COMBINATIONS = 64
CHANCE = 1e-3  # A result never taking a way must be less likely than this by chance, to close the way.
MEASURED, FREE_TEXT = -1, -2  # Kinds of result. The other kinds are the named results, and 0 for none.
_TYPICAL = np.arange(0.05, 1, 0.1)

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ResultClasses:
    """The results of some events, sorted into a few classes."""

    of_event: Ints
    guards: list[Guard]
    is_known: Flags  # False for a measurement in another unit than the guards’, which says nothing.


class ResultColumn:
    """A log's results, as names or as measurements."""

    def __init__(self, log: EventLog, cuts: Mapping[str, Sequence[float]]) -> None:
        self._log, self._cuts = log, cuts
        self._names = ["", *log.result.names]
        self._code = log.result.codes + np.int64(1)
        self._number = np.roll(log.result.measurements.value, 1)
        # Each activity's distinct results are judged once.
        pairs, pair = ranks(log.activity.codes * np.int64(len(self._names)) + self._code)
        (activity, code), size = np.divmod(pairs, len(self._names)), len(log.activity.names)
        numeric, events = ~np.isnan(self._number[code]), np.bincount(pair)
        # Each text that was withheld counts as a different one.
        distinct = np.where(np.array([name == HIDDEN for name in self._names])[code], events, ~numeric)
        numbers, texts, with_numbers, with_texts = (
            np.bincount(activity, weights, size)
            for weights in (numeric, distinct, events * numeric, events * ~numeric)
        )
        measures = (numbers > MAX_NAMED_NUMBERS) | (2 * numbers > with_numbers)
        measures |= np.isin(log.activity.names, list(cuts))
        hardly_repeat = (texts > MAX_NAMED_NUMBERS) & (2 * texts > with_texts)
        free_text = ((texts > MAX_NAMED_RESULTS) | hardly_repeat)[activity] & (code > 0)
        kinds = np.select([measures[activity] & numeric, free_text], [MEASURED, FREE_TEXT], code)
        self._kind = kinds.astype(np.int32)[pair]
        # A named result's number from 1, or else 0. The place after the last event stands for no event.
        self.outcome = np.zeros(log.event_count + 1, np.int64)
        np.maximum(self._kind, 0, out=self.outcome[:-1])

    def summary(self, events: Ints) -> tuple[dict[str, float], set[int]]:
        """Return how often each result came, and their kinds. Measurements become ten typical values."""
        kind, summary = self._kind[events], dict[str, float]()
        counts = dict(zip(*(each.tolist() for each in value_counts(kind)), strict=True))
        for code in sorted(counts.keys() - {MEASURED}):
            name = self._names[max(code, 0)]
            summary[name] = summary.get(name, 0.0) + counts[code]
        if MEASURED in counts:
            measured = events[kind == MEASURED]
            unit, has_unit = self._commonest_unit(measured)
            values = np.sort(self._number[self._code[measured[has_unit]]])
            for value in values[np.around((len(values) - 1) * _TYPICAL).astype(np.int64)].tolist():
                name = f"{number_words(float(f'{value:.4g}'))} {unit}".rstrip()
                summary[name] = round(summary.get(name, 0) + len(measured) / 10, 1)
        return {} if set(summary) == {""} else summary, {0 if each == FREE_TEXT else each for each in counts}

    def classes(self, events: Ints, way: Ints, kinds: set[int]) -> ResultClasses | None:
        """Sort these events' results into classes, or return None unless each has one that can be told.

        `kinds` are those that its step can give.
        """
        kind, activity = self._kind[events], self._log.activity.codes[events]
        if (kind == FREE_TEXT).any() or (activity.min() < activity.max() and kind.min() <= 0):
            return None  # Different tests share no scale, and "no result" would only tell which came last.
        codes = sorted(kinds - {MEASURED})
        guards = [Guard(frozenset([self._names[code]])) for code in codes]
        of_event = np.searchsorted(codes, kind)
        is_known = np.ones(len(events), bool)
        if MEASURED in kinds:
            measured = kind == MEASURED
            unit, is_known[measured] = self._commonest_unit(events[measured])
            measured &= is_known
            # A guard lets other units pass, but takes a bare number to be in its own.
            bare = self._log.result_units.codes[events[~is_known]] == NO_VALUE
            if not is_known.all() and (not unit or bare.any()):
                return None
            values = self._number[self._code[events[measured]]]
            cuts = sorted(set(self._cuts.get(self._log.activity[events[0]], ()))) or cut_points(
                values, way[measured]
            )
            of_event[measured] = len(codes) + np.searchsorted(cuts, values, side="right")
            guards += [Guard(ranges=(ends,), unit=unit) for ends in pairwise([-math.inf, *cuts, math.inf])]
        return ResultClasses(of_event, guards, is_known) if len(guards) > 1 else None

    def _commonest_unit(self, events: Ints) -> tuple[str, Flags]:
        """Return the unit that most of these measurements have, and which have it."""
        units = self._log.result_units.take(events)
        if not (len(events) and units.names):
            return "", np.ones(len(events), bool)
        code = np.bincount(units.codes + 1).argmax()
        return ["", *units.names][code], units.codes == code - 1


def learn_guards(
    sources: Sequence[ResultClasses | None], way: Ints, tolerance: float
) -> list[list[tuple[Guard | None, ...]]]:
    """Return each way's guards on the sources: one tuple, or several where a combination of results decides.

    With no tolerance every instance keeps its way open. Every combination always keeps some way.
    """
    ways = int(way.max()) + 1
    known = {place: classes for place, classes in enumerate(sources) if classes}
    best: tuple[float, tuple[int, ...], Flags] = (0.0, (), np.ones((1, ways), bool))
    for size in range(1, 4 if len(known) <= 6 else 2):
        for places in combinations(known, size):
            shape = [len(known[place].guards) for place in places]
            if size > 1 and math.prod(shape) > MAX_COMBINATIONS:
                continue
            cell = np.ravel_multi_index([known[place].of_event for place in places], shape)
            counted = np.logical_and.reduce([known[place].is_known for place in places])
            seen = np.bincount((cell * ways + way)[counted], minlength=math.prod(shape) * ways).reshape(
                -1, ways
            )
            surprise, is_open = _open_ways(seen, tolerance, trust_few=size == 1 and len(known) == 1)
            if surprise > 1.1 * best[0] and (
                counted.all() or _all_pass(known, places, is_open, way, counted)
            ):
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


def _all_pass(
    known: Mapping[int, ResultClasses], places: tuple[int, ...], is_open: Flags, way: Ints, counted: Flags
) -> bool:
    """Tell whether the instances in other units keep their ways: they pass any guard that has a range."""
    has_range = [bool(guard.ranges) for guard in known[places[0]].guards]
    return len(places) == 1 and bool(np.take(is_open[has_range].any(axis=0), way[~counted]).all())


def cut_points(values: Floats, way: Ints, depth: int = 3) -> list[float]:
    """Split where the next step's entropy falls most, while that pays for describing the cut (MDL)."""
    order = np.argsort(values)
    return _splits(values[order], way[order], depth)


def _splits(values: Floats, way: Ints, depth: int) -> list[float]:
    """Return the cut points of rising `values`."""
    per_way = np.bincount(way)
    if not depth or (ways := np.count_nonzero(per_way)) < 2:
        return []
    gain = np.full(len(way), -np.inf)
    _gains(values, way, x_log_x(np.arange(len(way) + 1)), np.zeros_like(per_way), per_way, gain)
    split = int(np.argmax(gain >= gain.max() - 1e-6))  # The first of equals, whatever the rounding.
    if gain[split] < math.log2(len(way)) + ways:
        return []
    return [
        *_splits(values[:split], way[:split], depth - 1),
        _roundest(float(values[split - 1]), float(values[split])),
        *_splits(values[split:], way[split:], depth - 1),
    ]


@view_kernel
def _gains(values: Floats, way: Ints, terms: Floats, below: Ints, above: Ints, gain: Floats) -> None:
    """Fill in the bits that a cut before each new value saves. Passing one changes only its way's counts."""
    count, change = len(way), 0.0
    for cut in range(1, count):
        own = way[cut - 1]
        change += terms[below[own] + 1] - terms[below[own]] + terms[above[own] - 1] - terms[above[own]]
        below[own], above[own] = below[own] + 1, above[own] - 1
        if values[cut] != values[cut - 1]:
            gain[cut] = terms[count] - terms[cut] - terms[count - cut] + change


def _open_ways(seen: Ints, tolerance: float, *, trust_few: bool) -> tuple[float, Flags]:
    """Return how many instances chance would send the closed ways, and the ways open to each result."""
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
    """Return the open combinations, as a few products of classes."""
    if is_open.ndim == 1:
        return [(np.flatnonzero(is_open).tolist(),)] if is_open.any() else []
    alike: dict[bytes, list[int]] = {}
    for index, rest in enumerate(is_open):
        alike.setdefault(rest.tobytes(), []).append(index)
    return [
        (rows, *box) for group in alike.values() for rows, box in product([group], _boxes(is_open[group[0]]))
    ]


def _union(classes: ResultClasses, chosen: list[int]) -> Guard | None:
    if len(chosen) == len(classes.guards):
        return None
    ranges: list[tuple[float, float]] = []
    for low, high in (ends for index in chosen for ends in classes.guards[index].ranges):
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == low else low, high))
    values = frozenset(value for index in chosen for value in classes.guards[index].values)
    return Guard(values, tuple(ranges), classes.guards[-1].unit if ranges else "")


def _roundest(below: float, above: float) -> float:
    """Return the number with the fewest digits such that `below < number <= above`."""
    middle = below / 2 + above / 2
    for digits in range(16):
        if below < (number := float(f"{middle:.{digits}e}")) <= above:
            return number
    return above
