"""What a set of traces shows about each pair of activities: their orders, ties and overlaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.pathways.traces import Flags, Ints, Traces

COMMON = 0.05  # The share from which an order, or overlapping, is a habit and not an accident.
REACH = 12  # How many events apart an overlap or a trigger is looked for.


@dataclass(frozen=True)
class Evidence:
    """Square tables, in traces."""

    together: Ints
    before: Ints
    tied: Ints
    overlapping: Ints

    @classmethod
    def of(cls, traces: Traces, size: int) -> "Evidence":
        cell = traces.trace * size + traces.activity
        cells, first, counts = np.unique(cell, return_index=True, return_counts=True)
        last = len(cell) - 1 - np.unique(cell[::-1], return_index=True)[1]
        trace, activity = np.divmod(cells, size)
        opens, closes, finally_closes = traces.opens[first], traces.closes[first], traces.closes[last]
        together, before, tied, overlapping = np.zeros((4, size, size), np.int64)
        for gap in range(1, size):
            left = np.flatnonzero(trace[gap:] == trace[:-gap])
            if not len(left):
                break
            for a, b in ((left, left + gap), (left + gap, left)):
                pair = activity[a] * size + activity[b]
                # A loop shows both orders too. So all of one must come first, or both repeat in step.
                ahead = np.where(counts[a] == counts[b], closes[a], finally_closes[a]) < opens[b]
                together += _table(pair, size)
                before += _table(pair[ahead], size)
                tied += _table(pair[(opens[a] == closes[b]) & (closes[a] == opens[b])], size)
        for gap in range(1, REACH):
            found = (traces.trace[gap:] == traces.trace[:-gap]) & (traces.opens[gap:] < traces.closes[:-gap])
            overlapping += _table((traces.activity[:-gap] * size + traces.activity[gap:])[found], size)
        overlapping = (overlapping + overlapping.T) * ~np.eye(size, dtype=bool)
        return cls(together, before, tied, overlapping)

    def concurrent(self, common: float, fewest: int) -> Flags:
        """Pairs that often overlap, often come in either order, or hardly ever have an order."""
        ordered = self.before + self.before.T
        rarer = np.minimum(self.before, self.before.T)
        return (
            (self.overlapping > common * self.together) & (self.overlapping >= fewest)
            | (rarer > common * ordered) & (rarer >= fewest) & (ordered > common * self.together)
            | (ordered < COMMON * self.tied)
        )

    @property
    def ever_crossed(self) -> Flags:
        return (self.overlapping > 0) | (self.before > 0) & (self.before.T > 0)

    def usual_order(self) -> list[int]:
        """Activities so that as few as possible usually come before an earlier one."""
        lead = np.maximum(self.before - self.before.T, 0) / np.maximum(self.together, 1)
        held_back = lead.sum(axis=0)
        order = []
        for _ in range(len(lead)):
            order.append(int(np.argmin(held_back.round(9))))
            held_back -= lead[order[-1]]
            held_back[order[-1]] = np.inf
        return order


def links(traces: Traces, concurrent: Flags) -> NDArray[np.float64]:
    """How regularly one activity of a pair hands over to the other, passing over concurrent ones."""
    size, events = len(concurrent), len(traces.event)
    trigger, follower = np.full((2, events), -1)
    for gap in range(1, min(REACH, events)):
        early, late = np.arange(events - gap), np.arange(gap, events)
        ordered = (traces.trace[early] == traces.trace[late]) & (traces.closes[early] <= traces.opens[late])
        ordered &= ~concurrent[traces.activity[early], traces.activity[late]]
        later_end = (trigger[late] < 0) | (traces.closes[early] > traces.closes[trigger[late]])
        trigger[late[ordered & later_end]] = early[ordered & later_end]
        first = ordered & (follower[early] < 0)
        follower[early[first]] = late[first]
    frequency = np.maximum(np.bincount(traces.activity, minlength=size), 1)[:, None]
    shares = [
        _table(traces.activity[other >= 0] * size + traces.activity[other[other >= 0]], size) / frequency
        for other in (trigger, follower)
    ]
    # A short branch's last step is followed by anything, so a trigger counts for more than a follower.
    strength = np.maximum(shares[0], 0.9 * shares[1])
    return np.maximum(strength, strength.T)


def dependence(traces: Traces, size: int) -> NDArray[np.float64]:
    """How strongly the counts of two activities vary together over the traces; 0 where it may be chance.

    Parallel branches choose and loop independently, so activities that depend on each other share a branch.
    """
    counts = np.bincount(traces.trace * size + traces.activity, minlength=traces.count * size).reshape(
        -1, size
    )
    counts = counts[counts.any(axis=1)]
    if not len(counts):
        return np.zeros((size, size))
    # A few broken runs would make counts that are otherwise constant seem to vary together.
    counts = counts * ((counts != np.median(counts, axis=0)).mean(axis=0) > COMMON)
    centred = counts - counts.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    correlation = np.abs(centred.T @ centred).round(9)
    return correlation * (correlation > max(0.3, 5 / np.sqrt(len(counts))))


def _table(pairs: Ints, size: int) -> Ints:
    return np.bincount(pairs, minlength=size * size).reshape(size, size)
