"""From a log to the pathway beneath its noise: search, set the wrong cases aside, and search again."""

from dataclasses import dataclass, replace

import numpy as np

from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.concurrency import Branch, find_branches
from mining.engines.pathways.discovery.construction import Plan, construct
from mining.engines.pathways.discovery.denoising import search
from mining.engines.pathways.discovery.denoising.coding import OVERLAP
from mining.engines.pathways.discovery.denoising.dependencies import EFFORT, with_dependencies
from mining.engines.pathways.discovery.denoising.description import Budget, Description
from mining.engines.pathways.discovery.denoising.nesting import Nesting
from mining.engines.pathways.discovery.denoising.noise import noise_in
from mining.engines.pathways.discovery.inference import Miner
from mining.engines.pathways.discovery.stages import nodes_by_label
from mining.engines.pathways.grouping import Flags, Ints, RowGroups, changes, ranks
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.traces import Traces, copy_numbers

MAX_ACTIVITIES = 120
MAX_CASES, MAX_EVENTS = 3000, 100_000
CASES_AN_ACTIVITY = 12  # However rare an activity is, the sample has this many of its cases.
WORK = 60_000_000  # The events that each search may read.
MAX_TIE = 12  # In events.
MAX_TRANSITIONS = 400
ROUNDS = 2
TOLERANCE = 0.15  # A guard or a protection may turn away this share of what chance would send its way.
MAX_WRONG_SHARE = 0.6
MAX_ARROWS_A_SYMBOL = 4
TANGLING = 0.01  # Arrows that fewer cases take leave the rest of a pathway clear.
UNTANGLING = (
    0.01  # Where two steps were taken for one and tied a knot, parting them saves this share of bits.
)


@dataclass(frozen=True)
class Denoised:
    pathway: Pathway
    description: Description  # Of the cases that it was built from.
    wrong_share: float


def denoise(miner: Miner) -> Denoised | None:
    """Return the pathway beneath the noise, or None if cases share too little for noise to stand out."""
    if not len(miner.traces.event):
        return None
    traces, cases = _sample(miner.traces)
    if not (every := _first_description(miner, traces)):
        return None
    kept = np.arange(traces.count)
    for done in range(ROUNDS + 1):
        wrong, swapped = noise_in(every, kept)
        if np.mean(wrong > 0) > MAX_WRONG_SHARE or _is_tangled(every.take(np.flatnonzero(wrong == 0))):
            return None
        is_kept = (wrong == 0) & ~(swapped & (done < ROUNDS) & (swapped.mean() < MAX_WRONG_SHARE / 2))
        kept = np.flatnonzero(_with_key_steps(miner, every.traces, is_kept, wrong))
        if done < ROUNDS:
            every = _extended(_improved(_part(every, kept)), every, kept)

    # A wrong result, or an overlap of protected sections, makes no link of its own.
    pathway = _built(miner, _part(every, kept), TOLERANCE)
    if len(pathway.transitions) > MAX_TRANSITIONS or _overlaps_often(_part(every, kept)):
        return None
    if pathway.protections or any(guard for each in pathway.transitions for _, guard in each.sources):
        is_kept[kept] = align(pathway, miner.log.take(cases[kept]), effort=EFFORT).fits
        if is_kept.any():
            kept = np.flatnonzero(_with_key_steps(miner, every.traces, is_kept, wrong))
        pathway = _built(miner, _part(every, kept), 0)
    wrong_share = 1 - len(kept) / traces.count
    pathway = with_dependencies(pathway, miner.log.take(cases[kept]), min(wrong_share / 3, 0.03))
    return Denoised(pathway, _part(every, kept), wrong_share)


def _first_description(miner: Miner, traces: Traces) -> Description | None:
    activities, step = ranks(traces.activity)
    if len(activities) > MAX_ACTIVITIES or len(step) > 3 * MAX_EVENTS or _has_little_order(traces):
        return None
    wishes = (*((*pair, True) for pair in miner.declared), *((*pair, False) for pair in miner.forbidden))
    traces = miner.with_ties_as_in(miner.usual_branches, traces)
    step = np.searchsorted(activities, traces.activity)
    flat = Description(traces, step, Nesting.of(Branch([], []), len(activities)), Budget(WORK), wishes)
    nested = _reseeded(flat)
    return None if _stays_knotted(nested) else _with_copies(nested)


def _has_little_order(traces: Traces) -> bool:
    """Return whether most events come in large ties, or most cases overlap an activity with itself."""
    moment = np.cumsum(changes(traces.trace, traces.opens))
    doubled = np.unique(traces.trace[copy_numbers(traces) > 0])
    return bool(np.mean(np.bincount(moment)[moment] > MAX_TIE) > 0.5 or len(doubled) > traces.count / 2)


def _part(description: Description, traces: Ints) -> Description:
    part = description.take(traces)
    return part.with_steps(part.step)


def _is_tangled(description: Description) -> bool:
    """Return whether nearly anything follows anything, which is no pathway."""
    counts = _arrow_counts(description)
    return _is_knotted(description) or bool(np.count_nonzero(counts) > 10 + MAX_ARROWS_A_SYMBOL * len(counts))


def _is_knotted(description: Description, least: int = 3) -> bool:
    """Return whether at least so many symbols each come both before and after several others."""
    arrows = _arrow_counts(description) > max(TANGLING * description.traces.count, 7)
    # A short loop has arrows both ways too, but such loops seldom share their steps.
    partners = (arrows & arrows.T).sum(axis=1)
    return bool(np.count_nonzero(partners > 1) >= least and partners.sum() > len(arrows) / 4)


def _arrow_counts(description: Description) -> Ints:
    symbols = len(description.nesting.lane_of)
    return description.counts[:symbols, :symbols] * ~np.eye(symbols, dtype=bool)


def _stays_knotted(description: Description) -> bool:
    """Return whether there is a knot that neither splitting steps nor setting cases aside will undo.

    Those are all that the rest of the search can do about it, and they take most of the time.
    """
    if not _is_knotted(description):
        return False
    if search.has_split_saving(replace(description, budget=Budget(WORK)), UNTANGLING * description.bits):
        return False
    wrong, _ = noise_in(description, np.arange(description.traces.count))
    return _is_knotted(description.take(np.flatnonzero(wrong == 0)), least=2)


def _overlaps_often(description: Description) -> bool:
    """Return whether many events overlap that no section puts in parallel."""
    return bool(description.counts[:, OVERLAP].sum() > description.traces.count / 4)


def _with_key_steps(miner: Miner, traces: Traces, is_kept: Flags, wrong: Ints) -> Flags:
    """For each key step that only wrong cases have, keep the least wrong of them."""
    is_kept = is_kept.copy()
    for code in np.setdiff1d(traces.activity, traces.activity[is_kept[traces.trace]]).tolist():
        holders = traces.trace[traces.activity == code]
        if code in miner.landmarks.codes and not is_kept[holders].any():
            is_kept[holders[wrong[holders].argmin()]] = True
    return is_kept


def _sample(traces: Traces) -> tuple[Traces, Ints]:
    """Return a shuffled sample and its cases. Those with rare activities are sure of a place."""
    order = np.random.default_rng(0).permutation(traces.by_content())
    room = min(MAX_CASES, max(MAX_EVENTS * traces.count // len(traces.event), 1))
    chosen = np.arange(traces.count) < room
    if not chosen.all():
        for places in RowGroups(traces.activity).split(np.argsort(order)[traces.trace]).values():
            chosen[np.unique(places)[:CASES_AN_ACTIVITY]] = True
    return traces.take(order[chosen]), order[chosen]


def _improved(description: Description) -> Description:
    description.budget.left = WORK
    return _with_copies(_reseeded(description))


def _with_copies(best: Description) -> Description:
    while best.budget.left > 0:
        split = search.with_copies(best)
        if split.bits > best.bits - search.GAIN:
            break
        best = _reseeded(split)
    return best


def _reseeded(description: Description) -> Description:
    """Search from the best of the present nesting and those that PALIA finds."""
    steps = description.nesting.steps
    main = description.main_steps
    wished = [
        [
            (main[a], main[b])
            for a, b, is_parallel in description.wishes
            if is_parallel == kind and {a, b} <= main.keys()
        ]
        for kind in (True, False)
    ]
    seeds = [find_branches(description.as_traces, *wished, min_share=share) for share in (0, 0.03, 0.2)]
    best = search.shortest([description, *(description.nested(Nesting.of(seed, steps)) for seed in seeds)])
    return search.renested(search.grafted(best, seeds))


def _extended(clean: Description, every: Description, kept: Ints) -> Description:
    """Describe every trace by the steps and nesting of the clean ones. Other activities get new steps."""
    nesting, activity = clean.nesting, every.traces.activity
    step_of = np.full(activity.max() + 1, -1)
    step_of[list(clean.main_steps)] = list(clean.main_steps.values())
    for missing in np.unique(activity[step_of[activity] < 0]):
        step_of[missing], nesting = nesting.steps, nesting.with_step(0)
    step = step_of[activity]
    step[every.traces.places_of(kept)[0]] = clean.step
    extended = replace(every, step=step, nesting=nesting)
    for _ in range(2):
        extended = extended.with_steps(extended.reassigned())
    return extended


def _built(miner: Miner, description: Description, tolerance: float) -> Pathway:
    return built(miner, description, Plan(nodes_by_label, None, False, list_forks=True, tolerance=tolerance))


def built(miner: Miner, description: Description, plan: Plan, activities: Flags | None = None) -> Pathway:
    """Build the automaton of a description, or of some of its activities."""
    traces, steps = description.traces, description.as_traces
    if activities is not None:
        steps = steps.where(activities[traces.activity])
    pathway = construct(miner.log, steps, description.nesting.branch(), miner.results, plan)
    pathway = miner.with_background(pathway, plan)
    if changes(traces.trace, traces.opens, traces.closes).all():
        return pathway
    return miner.with_tie_order(pathway, miner.usual_branches)
