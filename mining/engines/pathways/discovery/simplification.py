"""Views of a pathway at rising levels of detail. Each is a pathway in its own right, and can be run."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines.pathways.discovery.concurrency import MAX_TRACES
from mining.engines.pathways.discovery.construction import Plan
from mining.engines.pathways.discovery.denoising.inference import Denoised, built, denoise
from mining.engines.pathways.discovery.inference import Miner
from mining.engines.pathways.discovery.pruning import Pruning
from mining.engines.pathways.discovery.stages import nodes_by_label, nodes_by_milestone
from mining.engines.pathways.drawing.diagram import is_drawable
from mining.engines.pathways.grouping import Flags, distinct_sequences, offsets_of, value_counts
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
USUAL_DETAIL = 2  # What a fifth of patients have, with the key steps and the usual ends of a stay.
DENOISED_DETAIL = FULL_DETAIL - 1  # Where the log has a pathway beneath its noise, it is this level.
# A landmark is shown with this many times fewer patients than another step needs, and always with so many.
LANDMARK_WEIGHT, LANDMARK_PATIENTS = 10, 10
MAX_OPENING_STEPS, MAX_OPENING_ARROWS = 60, 1.7  # The arrows are for each step.
MAX_ACTIVITIES = _LEVELS[-1].max_activities
TYPICAL = 0.005  # The share of patients who must have just the activities of the main route.
NOTICEABLE = 1.3  # A level with the steps of another is offered if it has so many times its arrows.
ROUTINE = 0.75  # What this share of patients have belongs to the main route, however long that is.


def at_detail(miner: Miner, detail: int, denoised: Denoised | None = None) -> Pathway:
    """Return the view at a level of detail: from 1, the main route, to FULL_DETAIL, which every case fits.

    It simplifies the pathway beneath the noise if that is given, and is otherwise inferred anew.
    """
    if detail == FULL_DETAIL or not len(miner.traces.event):
        return miner.full
    if denoised and detail == DENOISED_DETAIL:
        return denoised.pathway
    level = _LEVELS[detail - 1]
    patients = miner.patients_by_activity
    # Even where no activity is common, the commonest are shown.
    floor = level.node_share * min(miner.log.case_count, 2 * int(patients.max()))
    chosen, landmarks = _activities(miner, detail, floor)
    if denoised:
        steps = denoised.description
        # Leaving out some of its common activities would leave a pathway that nobody follows.
        chosen |= (patients >= floor) & (detail > 1)
        floor *= steps.traces.count / miner.log.case_count
        landmarks = [steps.main_steps[code] for code in landmarks if code in steps.main_steps]
    pruning = Pruning(floor, floor / 2, level.choice_share, level.arrows_a_node, tuple(landmarks))
    plan = Plan(nodes_by_label if denoised else nodes_by_milestone, pruning, False, tolerance=0.1)
    if denoised:
        pathway = built(miner, denoised.description, plan, chosen)
    else:
        pathway = miner.build(plan, chosen, level.parallel_share)
    return pathway if pathway.steps else at_detail(miner, detail + 1, denoised)


def _activities(miner: Miner, detail: int, floor: float) -> tuple[Flags, list[int]]:
    """Return the activities of a level, and those of them that it keeps however rare they are."""
    patients, chosen = miner.patients_by_activity, np.zeros(len(miner.patients_by_activity), bool)
    if not (landmarks := _typical_activities(miner) if detail == 1 else []):
        routine = min(np.count_nonzero(patients >= ROUTINE * miner.log.case_count), MAX_ACTIVITIES)
        commonest = np.argsort(-patients, kind="stable")[: max(_LEVELS[detail - 1].max_activities, routine)]
        chosen[commonest] = patients[commonest] >= floor
        least = min(floor / LANDMARK_WEIGHT, LANDMARK_PATIENTS)
        kept = miner.landmarks.codes if detail > USUAL_DETAIL else miner.landmarks.key_steps
        landmarks = [code for code in kept if detail > 1 and patients[code] >= least]
        ends = sorted(miner.landmarks.stay_ends, key=lambda code: -patients[code])
        ended = np.cumsum(patients[ends])
        landmarks += ends[: np.count_nonzero(ended < ROUTINE * patients[ends].sum()) + 1]
    landmarks = [code for code in landmarks if patients[code]]
    chosen[landmarks] = True
    return chosen, landmarks


def _typical_activities(miner: Miner) -> list[int]:
    """Return the set of activities that is nearest to everyone's, of those that several finished stays have.

    The commonest activities will not do: they may belong to different routes, so that nobody has just those.
    """
    traces, size = miner.traces.sample(MAX_TRACES), len(miner.patients_by_activity)
    trace, activity = np.divmod(value_counts(traces.trace * size + traces.activity)[0], size)
    offsets = offsets_of(trace, traces.count)
    kind, examples = distinct_sequences(activity, offsets)
    nearness = np.bincount(
        trace, 2 * miner.patients_by_activity[activity] - miner.log.case_count, traces.count
    )
    has_end = np.bincount(trace, np.isin(activity, miner.landmarks.stay_ends), traces.count) > 0
    is_shared = np.bincount(kind) >= max(2, TYPICAL * traces.count)
    usable = examples[
        is_shared & (has_end | ~has_end.any())[examples] & (np.diff(offsets)[examples] <= MAX_ACTIVITIES)
    ]
    sets = [(nearness[each], activity[offsets[each] : offsets[each + 1]].tolist()) for each in usable]
    return max(sets)[1] if sets else []


def is_readable(pathway: Pathway) -> bool:
    """Return whether a pathway is small enough to take in at first sight."""
    copies = len(pathway.steps) - len(pathway.activities)
    # The way round an optional branch runs beside it, and crosses nothing.
    bypasses = sum(
        len(ends := (*each.source_nodes, *each.targets)) == 2 and all(map(pathway.routes_only, ends))
        for each in pathway.transitions
    )
    return (
        len(pathway.steps) <= 40
        and copies <= min(8, len(pathway.activities))
        and len(pathway.transitions) - bypasses <= 10 + 1.3 * len(pathway.steps)
    )


class Views:
    """A log's pathway at each level of detail, and the one to show first.

    Only the full pathway is inferred from every case of a large log.
    """

    def __init__(self, miner: Miner) -> None:
        self._whole, self._made = miner, dict[int, Pathway]()

    @cached_property
    def _miner(self) -> Miner:
        return self._whole.of_sample()

    @cached_property
    def denoised(self) -> Denoised | None:
        return denoise(self._miner)

    def at(self, detail: int) -> Pathway:
        if detail == FULL_DETAIL:
            return self._whole.full
        if detail not in self._made:
            uses_it = detail == DENOISED_DETAIL or (detail < DENOISED_DETAIL and self._opens_denoised)
            self._made[detail] = at_detail(self._miner, detail, self.denoised if uses_it else None)
        return self._made[detail]

    @property
    def automatic(self) -> int:
        """The level of the pathway beneath the noise. A log that has none gets its usual care."""
        if self.denoised:
            return DENOISED_DETAIL
        return FULL_DETAIL if self._is_readable(FULL_DETAIL) else USUAL_DETAIL

    @cached_property
    def opening(self) -> int:
        """The pathway beneath the noise, unless it is too large. Else the highest readable level."""
        if self._opens_denoised:
            may_be_full = _shape(self._miner.full) == _shape(self.at(DENOISED_DETAIL))
            return (
                FULL_DETAIL if may_be_full and self._same(FULL_DETAIL, DENOISED_DETAIL) else DENOISED_DETAIL
            )
        below = FULL_DETAIL if not self.denoised else DENOISED_DETAIL
        return next((each for each in range(below, 1, -1) if self._is_readable(each)), 1)

    @cached_property
    def offered(self) -> list[int]:
        """The distinct levels that can be drawn, the simplest first. There is always one."""
        levels = [self.opening]
        for detail in range(FULL_DETAIL, 0, -1):
            is_new = not any(self._same(detail, other) or self._alike(detail, other) for other in levels)
            if is_new and (detail == 1 or is_drawable(self.at(detail))):
                levels.append(detail)
        return sorted(levels)

    @cached_property
    def _opens_denoised(self) -> bool:
        if not self.denoised:
            return False
        pathway, steps = self.denoised.pathway, len(self.denoised.pathway.steps)
        is_small = steps <= MAX_OPENING_STEPS and len(pathway.transitions) <= 10 + MAX_OPENING_ARROWS * steps
        return is_small and is_drawable(pathway)

    def _is_readable(self, detail: int) -> bool:
        """The full pathway is first tried on the sample, which is quicker."""
        return (detail < FULL_DETAIL or is_readable(self._miner.full)) and is_readable(self.at(detail))

    def _alike(self, detail: int, other: int) -> bool:
        """Return whether two simplified levels differ by only a few arrows."""
        if max(detail, other) >= (DENOISED_DETAIL if self.denoised else FULL_DETAIL):
            return False
        one, two = self.at(detail), self.at(other)
        fewer, more = sorted((len(one.transitions), len(two.transitions)))
        return (one.activities, len(one.steps)) == (
            two.activities,
            len(two.steps),
        ) and more < NOTICEABLE * fewer

    def _same(self, detail: int, other: int) -> bool:
        return _shape(self.at(detail)) == _shape(self.at(other))


def _shape(pathway: Pathway) -> object:
    guards = sum(guard is not None for each in pathway.transitions for _, guard in each.sources)
    return (
        sorted(node.activity for node in pathway.nodes),
        len(pathway.transitions),
        guards,
        len(pathway.protections),
    )
