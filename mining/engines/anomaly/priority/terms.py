"""Measures what makes a deviation likely to be a fault of care. `weights` adds the terms up.

A fault is mostly care that would be right for another patient. So it counts for most where a simple tree
decides the step, the case breaks that rule, and what it got is usual elsewhere in the tree.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.features import CALENDAR
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.recording import together
from mining.engines.anomaly.priority.timeline import Floats
from mining.engines.time_units import DAY

Terms = dict[str, NDArray[Any] | float]


def answer_terms(model: Model, found: Deviations) -> Terms:
    """Measure answers of yes or no."""
    groups, activities, group = model.groups, model.activities, found.group
    asks, activity, other = model.asked[:, groups["question"][group]]
    alike = groups["answers"][group, found.side].clip(1)
    rarity = np.log((groups["rows"][group] + 1) / (alike + 0.5))
    contrast = groups["contrast"][group, found.side]
    rule = contrast * groups["explained"][group] ** 2
    is_for_all, is_missing = groups["parent"][group] < 0, found.side == 0
    anchor = np.where(asks == Asks.FOLLOWS, other, activity)
    is_once = ~(activities.repeats[activity] & activities.repeats[anchor])
    in_a_sample = together(model.pairs)[activity, anchor] & (anchor != activity)
    routine = np.log(activities.per_case[activity]) + activities.has_results[activity] + in_a_sample
    return {
        "answer": 1,
        "rarity": rarity,
        "rare among similar": rarity.clip(0, 3),
        "usual for others": contrast,
        "breaks a rule": rule,
        "owed to all": (is_for_all & is_missing & is_once) * (rarity - 2).clip(0, 3),
        "order kept by all": (is_for_all & (asks == Asks.PRECEDES)) * (rarity - 3).clip(0, 2),
        "done without a rule": found.side * (1 - rule),  # Most rare steps are rightly rare.
        # What many patients share is more likely a variant of practice than a slip.
        "widespread": np.log(alike / max(0.01 * model.cases, 3)).clip(0),
        "answer of a bushy tree": _bushiness(model)[groups["question"][group]],
        "answer by degrees": _cuts_of_the_same_feature(model)[group],
        "answer at a step": asks == Asks.FOLLOWS,  # Of two that say the same, that of the case is plainer.
        "answer of a wider group": found.by_baseline,
        "routine": routine * (1 - rule),
        "another ending": is_missing & activities.ends_cases[activity],  # An alternative, and no omission.
    }


def quantity_terms(model: Model, found: Deviations) -> Terms:
    """Measure times, counts and amounts."""
    groups, activities, group, z = model.groups, model.activities, found.group, found.z
    question, usual = groups["question"][group], groups["usual"][group]
    asks, activity, _ = model.asked[:, question]
    explained = groups["explained"][group] * ~found.by_baseline
    contrast = groups["contrast"][group, found.side] * ~found.by_baseline
    # From 0 to 1: how nearly it is what a rule would give to other patients.
    likeness = explained * (z / np.maximum(0.75 * contrast, 1e-9)).clip(0, 1) ** 2 * (contrast / 4).clip(0, 1)
    offset = np.array([it.offset(activities) for it in model.questions])[question]
    ratio, gap = np.abs(np.log((found.value + offset) / (usual + offset))), np.abs(found.value - usual)
    slack = np.array([it.slack(activities) for it in model.questions])[question]
    size = np.log(gap / slack.clip(1) + 1e-9)
    is_time = asks < Asks.COUNT
    promptness = is_time * found.side / np.maximum(usual / max(activities.pace, 1), 1)
    is_calendar = np.array([it.source in CALENDAR for it in model.features.all])[groups["feature"]]
    calendar_cuts = np.bincount(groups["question"], is_calendar & (groups["child"] > 0))
    return {
        "quantity": 1,
        "z by rank": np.minimum(z, np.interp(z, *model.z_scores)),  # Among many extremes, one says little.
        "size": np.minimum(ratio, 10),
        "ratio": ratio.clip(0, 2),
        "like others": likeness,
        "far towards others": explained * np.minimum(contrast, z).clip(0, 5),
        "far from all": (z - 3).clip(0, 3) * (1 - likeness),
        "treatment delayed": _treatments(model)[activity]
        * promptness
        * (ratio.clip(0, 1.25) + size.clip(1, 2.5) - 2),
        "early": (is_time & (found.side == 0)) * (1 - likeness),
        "many times": (asks == Asks.COUNT) * found.side,
        "time of a test": (is_time & activities.has_results[activity]) * (1 - likeness),
        "time of one of many": is_time * np.log(activities.per_case[activity]) * (1 - likeness),
        "time of an ending": is_time & activities.ends_cases[activity],
        # A step that waits for a morning or a working day has many cuts by the calendar, and jumps at each.
        "scheduled": np.log(calendar_cuts.clip(1))[question],
        "next working day": is_time & activities.keeps_hours[activity] & (gap < 1.2 * DAY),
        "quantity of a bushy tree": _bushiness(model)[question],
        "quantity of a wider group": found.by_baseline,
        "slight": is_time * (0.5 - size).clip(0, 3),  # It is hardly more than an error of recording.
    }


def _treatments(model: Model) -> Floats:
    """Return by activity how much it looks like a treatment: the context decides it, and it has no result."""
    (asks, activity, _), activities = model.asked, model.activities
    decided = np.zeros(len(activities.names))
    decided[activity[asks == Asks.OCCURS]] = model.groups["explained"][model.roots][asks == Asks.OCCURS]
    return decided * ~(activities.ends_cases | activities.has_results)


def _bushiness(model: Model) -> Floats:
    """Return by question the logarithm of its pairs of leaves. A rule needs few."""
    return np.log(np.bincount(model.groups["question"], model.groups["child"] == 0).clip(2) / 2)


def _cuts_of_the_same_feature(model: Model) -> Floats:
    """Return by group the logarithm of how often its tree cuts the feature that last set it apart."""
    groups = model.groups
    keys = (groups["question"] * len(model.features.all) + groups["feature"] + 1) * (groups["child"] > 0)
    _, key, cuts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(np.log(cuts[key][groups["parent"]]) * (groups["parent"] >= 0))
