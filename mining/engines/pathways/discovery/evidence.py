"""What a set of traces shows about each pair of activities: their orders, ties and overlaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import view_kernel
from mining.engines.pathways.grouping import Flags, Ints, changes, ranks
from mining.engines.pathways.traces import Traces

COMMON = 0.05  # The share from which an order, or overlapping, is a habit and not an accident.
_LEAST_FOR_BLAS = 50_000_000  # Multiplications.
REACH = 12  # How many events apart an overlap or a trigger is looked for.


@dataclass(frozen=True)
class PairCounts:
    """Counts of traces for each pair of activities, as square tables."""

    together: Ints
    before: Ints
    tied: Ints
    overlapping: Ints

    @classmethod
    def of(cls, traces: Traces, size: int) -> "PairCounts":
        tables, notes = np.zeros((4, size, size), np.int64), np.full((5, size), -1)
        _count_pairs(traces.trace, traces.activity, traces.opens, traces.closes, notes, tables)
        together, before, tied, overlapping = tables
        np.fill_diagonal(overlapping, 0)
        return cls(together + together.T, before, tied + tied.T, overlapping + overlapping.T)

    def concurrent(self, common: float, min_count: int) -> Flags:
        """Return the pairs that often overlap, often come in either order, or hardly ever have an order."""
        ordered = self.before + self.before.T
        rarer = np.minimum(self.before, self.before.T)
        return (
            (self.overlapping > common * self.together) & (self.overlapping >= min_count)
            | (rarer > common * ordered) & (rarer >= min_count) & (ordered > common * self.together)
            | (ordered < COMMON * self.tied)
        )

    @property
    def ever_crossed(self) -> Flags:
        return (self.overlapping > 0) | (self.before > 0) & (self.before.T > 0)

    def usual_order(self) -> list[int]:
        """Sort the activities so that as few as possible usually come before an earlier one."""
        lead = np.maximum(self.before - self.before.T, 0) / np.maximum(self.together, 1)
        held_back = lead.sum(axis=0)
        order = []
        for _ in range(len(lead)):
            order.append(int(np.argmin(held_back.round(9))))
            held_back -= lead[order[-1]]
            held_back[order[-1]] = np.inf
        return order


def links(traces: Traces, concurrent: Flags) -> NDArray[np.float64]:
    """Return how regularly one activity of a pair hands over to the other, passing over concurrent ones."""
    size = len(concurrent)
    handovers = np.zeros((2, size, size), np.int64)
    _count_handovers(traces.trace, traces.activity, traces.opens, traces.closes, concurrent, handovers)
    shares = handovers / np.maximum(np.bincount(traces.activity, minlength=size), 1)[:, None]
    # A short branch's last step is followed by anything, so a trigger counts for more than a follower.
    strength = np.maximum(shares[0], 0.9 * shares[1])
    return np.maximum(strength, strength.T)


def dependence(traces: Traces, size: int) -> NDArray[np.float64]:
    """Return how strongly two activities' counts vary together over the traces; 0 where it may be chance.

    Parallel branches choose and loop independently, so activities that depend on each other share a branch.
    """
    present, column = ranks(traces.activity)
    row = np.cumsum(changes(traces.trace)) - 1
    correlation = np.zeros((size, size))
    if not len(row):
        return correlation
    runs = int(row[-1]) + 1
    counts = np.bincount(column * runs + row, minlength=len(present) * runs).reshape(-1, runs)
    # A few broken runs would make counts that are otherwise constant seem to vary together.
    varies = np.array([runs - np.bincount(each).max() for each in counts]) / runs > COMMON
    centred = counts[varies] - counts[varies].mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    correlation[np.ix_(present[varies], present[varies])] = np.abs(row_products(centred)).round(9)
    return correlation * (correlation > max(0.3, 5 / np.sqrt(runs)))


def row_products(rows: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return `rows @ rows.T`. BLAS leaves its threads spinning for longer than a small product takes."""
    is_small = rows.size * len(rows) < _LEAST_FOR_BLAS
    return np.asarray(np.einsum("ik,jk->ij", rows, rows) if is_small else rows @ rows.T)


@view_kernel
def _count_pairs(trace: Ints, activity: Ints, opens: Ints, closes: Ints, notes: Ints, tables: Ints) -> None:
    together, before, tied, overlapping = tables[0], tables[1], tables[2], tables[3]
    held, holder, first, last, count = notes[0], notes[1], notes[2], notes[3], notes[4]
    kinds = 0
    for event, a in enumerate(activity):
        if holder[a] != trace[event]:
            held[kinds], holder[a], first[a], count[a] = a, trace[event], event, 0
            kinds += 1
        last[a], count[a] = event, count[a] + 1
        later = event + 1
        while later < len(trace) and later < event + REACH and trace[later] == trace[event]:
            if opens[later] >= closes[event]:
                break
            overlapping[a, activity[later]] += 1
            later += 1
        if event + 1 < len(trace) and trace[event + 1] == trace[event]:
            continue
        # `held` is in the order of first events, so of two activities only the earlier can come before.
        for left in range(kinds):
            a = held[left]
            opened, first_closed, last_closed = opens[first[a]], closes[first[a]], closes[last[a]]
            for right in range(left + 1, kinds):
                b = held[right]
                together[a, b] += 1
                # A loop shows both orders too. So all of one must come first, or both repeat in step.
                before[a, b] += (first_closed if count[a] == count[b] else last_closed) < opens[first[b]]
                if first_closed == opens[first[b]] and opened == closes[first[b]]:
                    tied[a, b] += 1
        kinds = 0


@view_kernel
def _count_handovers(
    trace: Ints, activity: Ints, opens: Ints, closes: Ints, concurrent: Flags, handovers: Ints
) -> None:
    """Count each event's trigger, the last to close before it, and its follower, the first to open after."""
    longest = 0
    for event, own in enumerate(activity):
        trigger, longest = -1, max(longest, closes[event] - opens[event])
        for early in range(event - 1, event - REACH, -1):
            if early < 0 or trace[early] != trace[event]:
                break
            if trigger >= 0 and opens[early] + longest <= closes[trigger]:
                break  # No earlier event can have closed later.
            ordered = closes[early] <= opens[event] and not concurrent[activity[early], own]
            if ordered and (trigger < 0 or closes[early] > closes[trigger]):
                trigger = early
        if trigger >= 0:
            handovers[0, own, activity[trigger]] += 1
        for late in range(event + 1, event + REACH):
            if late == len(trace) or trace[late] != trace[event]:
                break
            if closes[event] <= opens[late] and not concurrent[own, activity[late]]:
                handovers[1, own, activity[late]] += 1
                break
