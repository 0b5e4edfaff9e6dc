"""Weighs each deviation by how sure it is, how large, and what is at stake.

Ordinary care seldom reaches a weight of 5. The coefficients are the same for every log. They were chosen on
synthetic units and the Sepsis log, so run the `priority` benchmark after any change.
"""

from statistics import NormalDist

import numpy as np

from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.features import CALENDAR
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.recording import together
from mining.engines.anomaly.priority.timeline import Floats, Mask

KEY_STEP = 2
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
    asks = model.asked[0, groups["question"]]
    suspect = (groups["answers"] < MINORITY * groups["rows"][:, None]) & (asks < Asks.WAIT)[:, None]
    suspect[np.isin(asks, (Asks.PRECEDES, Asks.RESULT, Asks.RESOURCE)), 0] = False
    group, side = np.nonzero(suspect)
    none, zero = np.zeros(len(group), np.int64), np.zeros(len(group))
    suspect[group, side] = weigh(model, Deviations(none, group, side, none, none, zero, zero, none > 0)) > 0
    return suspect


def weigh(model: Model, found: Deviations) -> Floats:
    asks, activity, _ = model.asked[:, model.groups["question"][found.group]]
    weight, timed = np.zeros(len(asks)), asks >= Asks.WAIT
    weight[~timed], weight[timed] = (
        _of_answers(model, found.take(~timed)),
        _of_quantities(model, found.take(timed)),
    )
    is_key, is_outcome = (
        np.array([name in it for name in model.activities.names], bool)[activity] for it in model.stakes
    )
    is_outcome |= model.activities.cuts_short[activity] & timed
    # An outcome is what befell the patient, and never care that was owed or given.
    return np.where(is_outcome, -np.inf, weight + KEY_STEP * is_key)


def _of_answers(model: Model, found: Deviations) -> Floats:
    """Weigh a yes or a no by how much the other answers look like a rule of care."""
    groups, activities, cases = model.groups, model.activities, len(model.priorities)
    asks, activity, other = model.asked[:, groups["question"][found.group]]
    rows, alike = groups["rows"][found.group], groups["answers"][found.group, found.side]
    explained = groups["explained"][found.group] * ~found.by_baseline
    contrast = groups["contrast"][found.group, found.side] * ~found.by_baseline
    purity, follows = (1 - 2 * alike / rows).clip(0), asks == Asks.FOLLOWS
    is_for_all = (groups["parent"][found.group] < 0) & ~activities.repeats[activity]
    sharpness = np.where(found.by_baseline, 0.5, np.where(is_for_all, purity**3, explained))
    anchor = np.where(follows, other, activity)
    percent = np.log(alike.clip(1) / max(0.01 * cases, 3))

    # Another ending is an alternative, and no omission.
    missing = purity * (5 + 8.5 * sharpness**2 + contrast) - 6.5 * activities.ends_cases[activity]
    # Most rare steps are rightly rare, so one that was done must be ordinary for other patients.
    done = 13 * purity * contrast * explained**2 - 4
    # An order that nearly everyone keeps is a rule in itself.
    done += (asks == Asks.PRECEDES) * (4 + 5 * is_for_all * (1 - 100 * alike / rows).clip(0))
    # What many patients share is more likely a variant of practice than a slip.
    widespread = 2 * percent.clip(0) + (1 - sharpness) * (
        2.5 * (percent + 0.7).clip(0) + 3 * (percent - 0.7).clip(0)
    )
    return (
        np.where(found.side == 1, done, missing)
        + 0.5 * np.log((np.minimum(rows, cases) + 1) / (alike + 0.5))
        + 1.5 * found.by_baseline
        - widespread.clip(0, 4.5)
        - 0.5 * follows  # Of two that say the same, that of the whole case is the plainer.
        - 2 * follows * (1 - contrast * explained**2)  # It shows only the usual order of work.
        - 3.5 * activities.has_results[activity]
        - 3 * (together(model.pairs)[activity, anchor] & (anchor != activity))  # It is part of one sample.
        - 3.5 * np.log(activities.per_case[activity]) * (1 - explained)  # It is one of many.
    )


def _of_quantities(model: Model, found: Deviations) -> Floats:
    """Weigh a time, a count or an amount by how far off it is, and by how much promptness matters."""
    groups, activities, asked = model.groups, model.activities, model.asked
    question, usual = groups["question"][found.group], groups["usual"][found.group]
    asks, activity, _ = asked[:, question]
    explained = groups["explained"][found.group] * ~found.by_baseline
    contrast = groups["contrast"][found.group, found.side] * ~found.by_baseline
    # From 0 to 1: how nearly it is what would be ordinary for other patients.
    likeness = (found.z / np.maximum(0.75 * contrast, 1e-9)).clip(0, 1) ** 2 * (contrast / 4).clip(0, 1)
    offset = np.array([it.offset(activities) for it in model.questions])[question]
    factor = np.abs(np.log((found.value + offset) / (usual + offset)))
    # A step that waits for a morning or a working day has many cuts by the calendar, and jumps at each.
    is_calendar = np.array([it.source in CALENDAR for it in model.features.all])[groups["feature"]]
    cuts = np.bincount(groups["question"], is_calendar & (groups["child"] > 0))[question]
    is_scheduled = (cuts - 2).clip(0, 3) / 3 * ~found.by_baseline
    far = ((found.z - 3) / 2.5).clip(0, 1) * (1 - is_scheduled)
    unusual = (
        np.minimum(found.z, np.interp(found.z, *model.z_scores))  # Among many extremes, one says little.
        + 5 * far * (1 - likeness * explained + 0.4 * found.by_baseline)
        + 2 * factor.clip(0, 2)
        + 2.5 * likeness * explained * np.minimum(contrast, found.z).clip(0, 5)
        - 3 * is_scheduled
        - 16 / np.sqrt(groups["rows"][found.group]).clip(5)
    )

    # A step that the context decides, that is soon due and that has no result is likely a treatment.
    decided = np.zeros(len(activities.names))
    decided[asked[1, asked[0] == Asks.OCCURS]] = groups["explained"][model.roots][asked[0] == Asks.OCCURS]
    decided[activities.ends_cases | activities.has_results] = 0
    pace, size = (
        max(activities.pace, 1),
        np.log(np.abs(found.value - usual) / max(activities.slack, 1) + 1e-9),
    )
    delay = found.side * (factor.clip(0, 1.25) + size.clip(1, 2.5) - 2)
    # A step that is never prompt matters less, unless it is far out.
    unhurried = np.log((np.minimum(usual, found.value) / pace).clip(1, np.e))
    stake = (
        6 * decided[activity] / np.maximum(usual / pace, 1) * delay
        + found.side
        - 3 * (1 - size).clip(0)  # It is hardly more than an error of recording.
        - 3 * unhurried * (1 - np.maximum(likeness, far))
        - 4 * activities.has_results[activity]
        - 5 * np.log(activities.per_case[activity]) * (1 - explained)
    )
    return unusual + np.where(asks < Asks.COUNT, stake, 3 * contrast.clip(0, 2) - 2) - 7
