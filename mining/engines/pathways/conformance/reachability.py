"""The activities that a state must still go through, and those that it can: the search's heuristic."""

from functools import reduce
from operator import and_, or_

from mining.engines.pathways.machine import READY, State
from mining.engines.pathways.model import Pathway

BITS = 63  # Further activities give no guidance, which costs time but not correctness.


class Reachability:
    def __init__(self, pathway: Pathway) -> None:
        self.bit = {activity: 1 << place for place, activity in enumerate(pathway.activities[:BITS])}
        self._own = own = [self.bit.get(node.activity, 0) for node in pathway.nodes]
        # What follows each node, found by revisiting the nodes before one whenever it changes.
        self._must, self._can = must, can = [2**BITS - 1] * len(own), [0] * len(own)
        waiting = dict.fromkeys(range(len(own)))
        while waiting:
            node, _ = waiting.popitem()
            alternatives = [pathway.transitions[index].targets for index in pathway.leaving[node]]
            needed = [
                reduce(or_, (own[target] | must[target] for target in targets)) for targets in alternatives
            ]
            possible = reduce(
                or_, (own[target] | can[target] for targets in alternatives for target in targets), 0
            )
            if (found := (reduce(and_, needed or [0]), possible)) != (must[node], can[node]):
                must[node], can[node] = found
                for index in pathway.entering[node]:
                    waiting |= dict.fromkeys(pathway.transitions[index].source_nodes)

    def of(self, state: State) -> tuple[int, int]:
        """Return the activities that must follow a state and those that can, as bits."""
        must = can = 0
        for node, phase, _ in state:
            own = self._own[node] if phase == READY else 0
            must, can = must | own | self._must[node], can | own | self._can[node]
        return must & can, can
