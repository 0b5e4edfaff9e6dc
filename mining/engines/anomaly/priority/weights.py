"""Weighs each deviation by the odds that it is a fault of care, in a logistic model of a few terms.

The coefficients are the same for every log. After any change to what is asked or to a term, fit them again
with the `priority_weights` benchmark.
"""

from statistics import NormalDist

import numpy as np

from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.terms import Terms, answer_terms, quantity_terms
from mining.engines.anomaly.priority.timeline import Floats, Mask

FITTED = {
    "answer": -5.7,
    "rare among similar": 1.5,
    "usual for others": 1.1,
    "breaks a rule": 2.3,
    "owed to all": 0.8,
    "order kept by all": 1.7,
    "done without a rule": -3.8,
    "widespread": -2.5,
    "answer of a bushy tree": -0.6,
    "answer by degrees": -1.2,
    "answer at a step": -0.4,
    "answer of a wider group": -1.1,
    "quantity": -9,
    "z by rank": 0.8,
    "ratio": 1.6,
    "like others": 1.8,
    "far towards others": 1.1,
    "far from all": 1.1,
    "treatment delayed": 2.1,
    "early": -1.6,
    "many times": -0.9,
    "time of a test": -1.6,
    "time of one of many": -1.7,
    "time of an ending": -1.3,
    "scheduled": -1.4,
    "next working day": -1.7,
    "quantity of a bushy tree": -0.8,
    "quantity of a wider group": -2,
}
# What simulated units cannot teach: they have few slips in routine tests, and no fault is worse than another.
ASSUMED = {"rarity": 0.1, "size": 0.15, "routine": -0.7, "another ending": -1.5, "slight": -1.5}
EVEN_ODDS, PER_LOG_ODDS = 9, 1.5  # The scale of weights. Ordinary care seldom reaches 5.
KEY_STEP = 2
RARE_EVENT = 0.01  # The share of cases up to which an activity is an event such as a fall.
KNOTS = 40
MINORITY = 0.4


def rank_equivalents(z: Floats, times: int) -> Floats:
    """Return some z-scores of late times, and below them those of the same ranks in a normal distribution."""
    ranked = np.sort(z)
    knots = np.unique(ranked[-np.geomspace(1, len(z), KNOTS).astype(np.int64)]) if len(z) else np.zeros(1)
    shares = (len(z) - np.searchsorted(ranked, knots) + 1) / (times + 2)
    return np.array([knots, [-NormalDist().inv_cdf(share) for share in shares.tolist()]])


def minority_answers(model: Model) -> Mask:
    """Mark by [group, side] the answers, yes or no, that could be deviations."""
    groups = model.groups
    asks = model.asked[0, groups["question"]]
    suspect = (groups["answers"] < MINORITY * groups["rows"][:, None]) & (asks < Asks.WAIT)[:, None]
    suspect[np.isin(asks, (Asks.PRECEDES, Asks.RESULT, Asks.RESOURCE)), 0] = False
    return np.asarray(suspect)


def suspect_answers(model: Model, least: float = 1) -> Mask:
    """Mark those of them that are rare enough to weigh more than `least`."""
    suspect = minority_answers(model)
    group, side = np.nonzero(suspect)
    none, zero = np.zeros(len(group), np.int64), np.zeros(len(group))
    suspect[group, side] = (
        weigh(model, Deviations(none, group, side, none, none, zero, zero, none > 0)) > least
    )
    return suspect


def terms_of(model: Model, found: Deviations) -> list[tuple[Mask, Terms]]:
    """Return the rows that are a yes or a no, and those that are a quantity, each with their terms."""
    is_timed = model.asked[0, model.groups["question"][found.group]] >= Asks.WAIT
    kinds = (~is_timed, answer_terms), (is_timed, quantity_terms)
    return [(rows, terms(model, found.take(rows))) for rows, terms in kinds if rows.any()]


def weigh(model: Model, found: Deviations) -> Floats:
    asks, activity, other = model.asked[:, model.groups["question"][found.group]]
    log_odds, coefficients = np.zeros(len(asks)), FITTED | ASSUMED
    for rows, terms in terms_of(model, found):
        log_odds[rows] = sum(coefficients[name] * term for name, term in terms.items())
    weight = EVEN_ODDS + PER_LOG_ODDS * log_odds
    had = np.flatnonzero((asks == Asks.OCCURS) & (found.side == 1))
    weight[had[model.activities.opens_cases[activity[had]]]] = -np.inf  # It is only how the patient came in.
    weight[had] = np.maximum(weight[had], _of_rare_events(model)[found.group[had]])
    is_key, is_outcome = (
        np.array([name in it for name in model.activities.names], bool)[activity] for it in model.stakes
    )
    is_outcome |= model.activities.cuts_short[activity] & (asks >= Asks.WAIT)
    is_rest = np.array([model.stakes.is_no_step(it) for it in model.activities.names], bool)
    weight[is_rest[activity] | is_rest[np.where(asks == Asks.PRECEDES, other, activity)]] = -np.inf
    # An outcome is what befell the patient, and never care that was owed or given.
    return np.where(is_outcome, -np.inf, weight + KEY_STEP * is_key)


def _of_rare_events(model: Model) -> Floats:
    """Weigh by group the rare events that nothing foretells. Where many cases have one, each says little.

    Where hardly any has, one that comes during a stay is strong. One that ends it is only another way out.
    """
    groups = model.groups
    had, is_whole = groups["answers"][:, 1], (groups["parent"] < 0) & (groups["child"] == 0)
    is_rare = (
        is_whole & (model.asked[0, groups["question"]] == Asks.OCCURS) & (had <= RARE_EVENT * model.cases)
    )
    few = RARE_EVENT * model.cases
    weight = np.where(is_rare, 1.5 + np.log(model.cases / max(had[is_rare].sum(), few)), -np.inf)
    is_midway = is_rare & ~model.activities.ends_cases[model.asked[1, groups["question"]]]
    return np.where(is_midway & (had[is_midway].sum() <= few), STRONG, weight)
