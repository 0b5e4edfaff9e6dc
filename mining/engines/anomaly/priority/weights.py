"""Weighs each deviation by how sure it is, how large, and what is at stake.

A weight is on the scale of a natural logarithm of odds. Ordinary care seldom reaches 4. The coefficients were
chosen on the logs that the `priority` benchmark names as seen, and are the same for every log.
"""

from statistics import NormalDist

import numpy as np

from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.recording import together
from mining.engines.anomaly.priority.timeline import Floats, Mask
from mining.engines.logs.calendar_days import Ints

KEY_STEP, TEST, ROUTINE, PART_OF_A_SAMPLE = 2, -2, -2.5, -3
KNOTS = 40
MINORITY = 0.4


def rank_equivalents(z: Floats, times: int) -> Floats:
    """Return some z-scores of late times, and below them those of the same ranks in a normal distribution."""
    ranked = np.sort(z)
    knots = np.unique(ranked[-np.geomspace(1, len(z), KNOTS).astype(np.int64)]) if len(z) else np.zeros(1)
    shares = (len(z) - np.searchsorted(ranked, knots) + 1) / (times + 2)
    return np.array([knots, [-NormalDist().inv_cdf(share) for share in shares.tolist()]])


def suspect_answers(model: Model) -> Mask:
    """Mark by [group, side] the answers, yes or no, that are rare enough to weigh anything."""
    groups = model.groups
    asks = np.array([it.asks for it in model.questions], np.int64)[groups["question"]]
    suspect = (groups["answers"] < MINORITY * groups["rows"][:, None]) & (asks < Asks.WAIT)[:, None]
    suspect[np.isin(asks, (Asks.PRECEDES, Asks.RESULT, Asks.RESOURCE)), 0] = False
    group, side = np.nonzero(suspect)
    none = np.zeros(len(group), np.int64)
    suspect[group, side] = (
        weigh(model, Deviations(none, group, side, none, none, none * 0.0, none * 0.0, none > 0)) > 0
    )
    return suspect


def weigh(model: Model, found: Deviations) -> Floats:
    groups, activities = model.groups, model.activities
    asks, activity, other = np.array(model.questions, np.int64).reshape(-1, 3)[groups["question"]].T
    # How far the context decides who has each step. One that is decided, and soon due, is a treatment.
    decided = np.zeros(len(activities.names))
    decided[activity[asks == Asks.OCCURS]] = groups["explained"][asks == Asks.OCCURS]
    anchor = np.where(asks == Asks.FOLLOWS, other, activity)
    owner = np.array([it.activity for it in model.features.all])[groups["feature"][model.roots]]
    stake = (
        TEST * activities.has_results[activity]
        + PART_OF_A_SAMPLE * (together(model.pairs)[activity, anchor] & (anchor != activity))
        # Of the tests in one sample, the reason should name the one whose result decides.
        - 0.5 * (asks == Asks.FOLLOWS) * (owner[groups["question"]] != anchor)
        - (asks == Asks.DURATION)
    )

    asks, activity = asks[found.group], activity[found.group]
    explained = groups["explained"][found.group] * ~found.by_baseline
    weight, timed = stake[found.group], asks >= Asks.WAIT
    weight[~timed] += _of_answers(
        model, found.take(~timed), asks[~timed], activity[~timed], explained[~timed]
    )
    weight[timed] += _of_times(model, found.take(timed), explained[timed], decided[activity[timed]])
    weight += ROUTINE * np.log(activities.per_case[activity]) * (1 - explained)
    is_key, is_outcome = (
        np.array([name in it for name in activities.names], bool)[activity] for it in model.stakes
    )
    # An outcome is what befell the patient, and never care that was owed or given.
    return np.where(is_outcome, -np.inf, weight + KEY_STEP * is_key)


def _of_answers(model: Model, found: Deviations, asks: Ints, activity: Ints, explained: Floats) -> Floats:
    """Add to the surprise at an answer how much the other answers look like a rule of care."""
    groups, cases = model.groups, len(model.priorities)
    rows, alike = groups["rows"][found.group], groups["answers"][found.group, found.side]
    surprise = np.log((np.minimum(rows, cases) + 1) / (alike + 0.5))
    purity, contrast = (1 - 2 * alike / rows).clip(0), groups["contrast"][found.group, found.side]
    is_for_all = (groups["parent"][found.group] < 0) & ~model.activities.repeats[activity]
    sharpness = np.where(found.by_baseline, 0.5, np.where(is_for_all, purity**3, explained))
    missing = purity * (4 + 6 * sharpness**2)
    # A step that was done needs a contrast, since most rare steps are rightly rare.
    done = 9 * purity * contrast * explained**2 - 3 + (asks == Asks.REPEATS)
    # Without a contrast, what follows an event shows only the usual order of work.
    uncalled_for = (asks == Asks.FOLLOWS) * (5 - 5 * contrast * explained**2)
    # What many patients share is more likely a variant of practice than a slip.
    widespread = np.log(np.maximum(alike / max(0.01 * cases, 3), 1))
    return surprise + np.where(found.side == 1, done, missing) - uncalled_for - widespread


def _of_times(model: Model, found: Deviations, explained: Floats, decided: Floats) -> Floats:
    """Add to a time's z-score how far off it is, and how much it matters that the step is prompt."""
    activities, usual = model.activities, model.groups["usual"][found.group]
    contrast = model.groups["contrast"][found.group, found.side] * ~found.by_baseline
    # From 0 to 1: how nearly the time is one that would be ordinary for other patients.
    likeness = (found.z / np.maximum(0.75 * contrast, 1e-9)).clip(0, 1) ** 2
    support = likeness * explained
    # In a log with many extreme times, one more says little.
    z = np.minimum(found.z, np.interp(found.z, *model.z_scores) + 0.1 * contrast.clip(0, 5) * support)
    factor = np.abs(np.log((found.value + activities.offset) / (usual + activities.offset)))
    size = np.log(np.abs(found.value - usual) / activities.slack + 1e-9)

    treatment = decided / np.maximum(usual / activities.pace, 1) * (factor.clip(0, 1.5) + size.clip(1, 3) - 2)
    within_error = (1 - size).clip(0)
    unhurried = np.log(np.maximum(np.minimum(usual, found.value) / activities.pace, 1))
    unhurried *= 1 - np.maximum(support, likeness * (contrast / 4).clip(0, 1))
    unusual = z - 3 + 0.5 * found.side + 2 * factor.clip(0, 2) + 1.25 * np.minimum(contrast, z) * support
    return unusual + 2.5 * treatment - 3 * within_error - 2 * unhurried
