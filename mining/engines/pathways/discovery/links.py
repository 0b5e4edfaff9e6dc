"""The neighbours of each symbol of a level, passing over those that a simplified view drops."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.pathways.grouping import Ints
from mining.engines.pathways.traces import Traces

DROPPED = -1


class LaneBounds(NamedTuple):
    """Where each trace of a level begins and ends, and the event and time that it follows."""

    entry: Ints
    exit: Ints
    after_event: Ints  # -1 where no single event comes before.
    after_time: Ints


@dataclass(frozen=True)
class Links:
    """Each symbol's neighbours and times.

    Among nodes, a lane's exit is numbered -1 - exit.
    """

    # For each symbol:
    after_event: Ints
    after_time: Ints
    duration: Ints
    wait: Ints
    ahead: Ints  # The next node.
    # For each trace:
    first: Ints  # Its first node.
    last_event: Ints  # -1 after a join.

    @classmethod
    def of(cls, symbols: Traces, node: Ints, lanes: LaneBounds) -> "Links":
        each, ends = np.empty((5, len(node)), np.int64), np.array([-1 - lanes.exit, lanes.after_event])
        _link(symbols.trace, symbols.event, symbols.opens, symbols.closes, node, lanes.after_time, each, ends)
        return cls(*each, *ends)


@kernel
def _link(
    trace: Ints, event: Ints, opens: Ints, closes: Ints, node: Ints, began: Ints, each: Ints, ends: Ints
) -> None:
    after_event, after_time, duration, wait, ahead = each[0], each[1], each[2], each[3], each[4]
    first, last_event = ends[0], ends[1]
    before = -1
    for symbol, own in enumerate(trace):
        if node[symbol] == DROPPED:
            continue
        if before >= 0 and trace[before] == own:
            ahead[symbol], ahead[before], after_time[symbol] = ahead[before], node[symbol], closes[before]
        else:
            ahead[symbol], first[own], after_time[symbol] = first[own], node[symbol], began[own]
        after_event[symbol], last_event[own] = last_event[own], event[symbol]
        duration[symbol] = closes[symbol] // 3 - opens[symbol] // 3
        wait[symbol] = opens[symbol] // 3 - after_time[symbol] // 3
        before = symbol
