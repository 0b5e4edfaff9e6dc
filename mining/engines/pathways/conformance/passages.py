"""Follows the tokens of alignments, to tell which recorded events lie at the two ends of each arrow."""

from typing import NamedTuple

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.grouping import Flags, Ints
from mining.engines.pathways.model import END, START
from mining.engines.spans import spans

# In place of an event: a skipped step or a closed way, and the start or the end of the case.
NOWHERE, BOUND = -1, -2
_NODE, _MADE_BY, _TAKEN_BY, _BEHIND, _AHEAD, _CASE = range(6)


class Passages(NamedTuple):
    """The tokens that went from one recorded event to another. Forks and joins need one such branch."""

    node: Ints
    made_by: Ints  # A firing, or -1 for a token that a step or the start gave.
    taken_by: Ints  # A firing, or -1 for a token that a step or the end took.
    behind: Ints  # An event, or BOUND. After a join, the last to end.
    ahead: Ints  # An event, or BOUND. Before a fork, the first to start.
    case: Ints
    fired: Ints  # The transition of each firing.

    def links(self, event_count: int) -> tuple[Ints, Flags]:
        """Return what each event came from by an arrow, or NOWHERE, and whether it went on by one."""
        behind, goes_on = np.full(event_count, NOWHERE), np.zeros(event_count, bool)
        arrives = (self.taken_by < 0) & (self.ahead >= 0)
        behind[self.ahead[arrives]] = self.behind[arrives]
        goes_on[self.behind[(self.made_by < 0) & (self.behind >= 0)]] = True
        return behind, goes_on


def passages(alignments: Alignments, closed: Flags, bounds: Flags) -> Passages:
    """Return the passages of the alignments, sorted by case.

    No passage leads to an event that is `closed`, or through a broken guard. `bounds` tell for each case
    whether one may lead from its start, and to its end.
    """
    transitions, moves = alignments.pathway.transitions, alignments.moves
    ends = [(*each.source_nodes, *each.targets) for each in transitions]
    shape = [(len(each.sources), len(each.targets)) for each in transitions]
    sources, targets = np.array(shape, np.int64).reshape(-1, 2).T.copy()
    guarded = np.array(
        [bool(g) for t in transitions for g in (*(s.guard for s in t.sources), *t.targets)], bool
    )
    listed = [(index, any(index == it for it, _ in move.broken)) for move in moves for index in move.fired]
    lengths = np.array([len(move.fired) for move in moves], np.int64)
    counts = lengths[alignments.move]
    picked = spans((np.cumsum(lengths) - lengths)[alignments.move], counts)
    fired, broken = np.array(listed, np.int64).reshape(-1, 2).T[:, picked]
    size = alignments.log.case_count + int(targets[fired].sum()) + int((alignments.node >= 0).sum())
    tokens = np.full((6, size), -1)
    rows = alignments.offsets, alignments.node, alignments.event, counts
    net = (
        np.append(0, np.cumsum(sources + targets)),
        sources,
        np.array([n for e in ends for n in e], np.int64),
    )
    firings = np.ascontiguousarray(fired), np.ascontiguousarray(broken)
    log = alignments.log
    _follow(*rows, *firings, *net, guarded, log.start, log.finish, closed, bounds, tokens)
    kept = np.flatnonzero((tokens[_BEHIND] != NOWHERE) & (tokens[_AHEAD] != NOWHERE))
    return Passages._make([*tokens.take(kept, axis=1), fired])


@kernel
def _follow(
    offsets: Ints,
    node: Ints,
    event: Ints,
    counts: Ints,
    fired: Ints,
    broken: Ints,
    first_end: Ints,
    sources: Ints,
    ends: Ints,
    guarded: Flags,
    start: Ints,
    finish: Ints,
    closed: Flags,
    bounds: Flags,
    tokens: Ints,
) -> None:
    """Play each case forwards for what lies behind each token, and then go backwards for what lies ahead."""
    live, is_ready = np.empty(tokens.shape[1], np.int64), np.zeros(tokens.shape[1], np.bool_)
    is_step = np.zeros(max(ends.max(), node.max() if len(node) else 0) + 1, np.bool_)
    is_step[node[node >= 0]] = True
    made = firing = 0
    for case in range(len(offsets) - 1):
        made, held = _give(tokens, made, START, -1, BOUND if bounds[0, case] else NOWHERE, case), 1
        live[0] = made - 1
        for row in range(offsets[case], offsets[case + 1]):
            for _ in range(counts[row]):
                begin, behind, is_open = first_end[fired[firing]], NOWHERE, not broken[firing]
                middle = begin + sources[fired[firing]]
                for end in range(begin, middle):
                    token, held = _take(tokens, live, held, is_ready, ends[end], False, finish), held - 1
                    tokens[_TAKEN_BY, token], own = firing, tokens[_BEHIND, token]
                    is_open = is_open and not (guarded[end] and own == NOWHERE)
                    if own != NOWHERE and (behind < 0 or (own >= 0 and finish[own] > finish[behind])):
                        behind = own
                for end in range(middle, first_end[fired[firing] + 1]):
                    live[held], is_ready[made], held = made, is_step[ends[end]], held + 1
                    made = _give(tokens, made, ends[end], firing, behind if is_open else NOWHERE, case)
                firing += 1
            if node[row] >= 0:
                token = _take(tokens, live, held, is_ready, node[row], True, finish)
                tokens[_AHEAD, token] = NOWHERE if event[row] < 0 or closed[event[row]] else event[row]
                live[held - 1] = made
                made = _give(tokens, made, node[row], -1, event[row], case)
        for token in live[:held]:
            if tokens[_NODE, token] == END and bounds[1, case]:
                tokens[_AHEAD, token] = BOUND
    after = np.full(len(fired), NOWHERE)
    for token in range(made - 1, -1, -1):
        if tokens[_TAKEN_BY, token] >= 0:
            tokens[_AHEAD, token] = after[tokens[_TAKEN_BY, token]]
        own, maker = tokens[_AHEAD, token], tokens[_MADE_BY, token]
        is_passage = maker >= 0 and own != NOWHERE and tokens[_BEHIND, token] != NOWHERE
        if is_passage and (after[maker] < 0 or (own >= 0 and start[own] < start[after[maker]])):
            after[maker] = own


@kernel
def _give(tokens: Ints, token: int, node: int, firing: int, behind: int, case: int) -> int:
    tokens[_NODE, token], tokens[_MADE_BY, token] = node, firing
    tokens[_BEHIND, token], tokens[_CASE, token] = behind, case
    return token + 1


@kernel
def _take(tokens: Ints, live: Ints, held: int, is_ready: Flags, node: int, ready: bool, finish: Ints) -> int:
    """Remove from the `held` live tokens the one that has been at the node longest, and return it."""
    best, since = 0, np.iinfo(np.int64).max
    for place in range(held):
        if tokens[_NODE, live[place]] == node and is_ready[live[place]] == ready:
            behind = tokens[_BEHIND, live[place]]
            if (time := finish[behind] if behind >= 0 else np.iinfo(np.int64).min) < since:
                best, since = place, time
    token, live[best] = live[best], live[held - 1]
    return int(token)
