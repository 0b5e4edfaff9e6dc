"""Views of a pathway at rising levels of detail. Each is a pathway in its own right, and can be run."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mining.engines.pathways.discovery.construction import Plan
from mining.engines.pathways.discovery.inference import Miner
from mining.engines.pathways.discovery.pruning import Pruning
from mining.engines.pathways.discovery.stages import nodes_by_milestone
from mining.engines.pathways.drawing.diagram import is_drawable
from mining.engines.pathways.model import Pathway


class _Level(NamedTuple):
    max_activities: int
    node_share: float  # Of patients. An arrow needs half as many.
    choice_share: float  # An arrow's share of all that leaves its source.
    parallel_share: float  # The rarer order's share, for two steps to count as parallel.
    arrows_a_node: float


_LEVELS = (
    _Level(8, 0.5, 0.4, 0.3, 1.2),
    _Level(14, 0.2, 0.25, 0.3, 1.4),
    _Level(18, 0.15, 0.15, 0.2, 1.5),
    _Level(24, 0.08, 0.08, 0.15, 1.6),
    _Level(30, 0.04, 0.04, 0.15, 1.7),
    _Level(40, 0.01, 0.01, 0.1, 1.9),
)
FULL_DETAIL = len(_LEVELS) + 1
KEY_STEP_WEIGHT = 10  # A key step is shown with this many times fewer patients than another needs.
ROUTINE = 0.75  # What this share of patients have belongs to the main route, however long that is.


def at_detail(miner: Miner, detail: int) -> Pathway:
    """Return the view at a level of detail: from 1, the main route, to FULL_DETAIL, which every case fits."""
    if detail == FULL_DETAIL:
        return miner.full
    level, log = _LEVELS[detail - 1], miner.log
    patients = miner.patients_by_activity
    commonest = np.argsort(-patients, kind="stable")
    routine = np.count_nonzero(patients >= ROUTINE * log.case_count)
    commonest = commonest[: max(level.max_activities, min(routine, _LEVELS[-1].max_activities))]
    # Even where no activity is common, the commonest are shown.
    scale = min(log.case_count, 2 * int(patients[commonest[0]]))
    chosen = np.isin(np.arange(len(patients)), commonest) & (patients >= level.node_share * scale)
    floor = level.node_share * scale
    is_key = np.array([detail > 1 and name in miner.key_steps for name in log.activity.names])
    key = np.flatnonzero(is_key & (patients >= floor / KEY_STEP_WEIGHT))
    chosen[key] = True
    pruning = Pruning(floor, floor / 2, level.choice_share, level.arrows_a_node, tuple(key.tolist()))
    plan = Plan(nodes_by_milestone, pruning, tell_forks_apart=False)
    pathway = miner.build(plan, chosen, level.parallel_share)
    return pathway if pathway.steps else at_detail(miner, detail + 1)


def is_readable(pathway: Pathway) -> bool:
    """Return whether a pathway is small enough to take in at first sight."""
    copies = len(pathway.steps) - len(pathway.activities)
    return (
        len(pathway.steps) <= 40
        and copies <= min(8, len(pathway.activities))
        and len(pathway.transitions) <= 10 + 1.3 * len(pathway.steps)
    )


def default_view(levels: Iterable[tuple[int, Pathway]]) -> tuple[int, Pathway]:
    """Return the most detailed of the `views` that is still readable, or else the simplest."""
    for level in levels:
        if is_readable(level[1]):
            break
    return level


def views(miner: Miner) -> Iterator[tuple[int, Pathway]]:
    """Yield the distinct levels that can be drawn, from the most detailed down. There is always one."""
    seen = set()
    for detail in range(FULL_DETAIL, 0, -1):
        pathway = at_detail(miner, detail)
        shape = tuple(sorted(node.activity for node in pathway.nodes)), len(pathway.transitions)
        if shape not in seen and (detail == 1 or is_drawable(pathway)):
            seen.add(shape)
            yield detail, pathway
