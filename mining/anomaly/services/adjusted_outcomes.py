"""Adjusts the outcomes of flagged patients for what was known of them at the start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from careweb.accounts.models import Member
from mining.anomaly.services.outcomes import Outcome, groups_of
from mining.cases.services import criteria
from mining.cases.services.factors import known_in
from mining.datasets.services.logs.columns import VersionCases
from mining.engines.indicators.drivers import known_factors
from mining.engines.indicators.expected import Adjusted, Expectation
from mining.engines.stats.outcomes import MIN_GROUP_SIZE
from mining.engines.time_units import DAY
from mining.models.studies import Run

HIGHEST_QUARTER = 0.75


@dataclass(frozen=True)
class Adjustment:
    title: str  # The share that is compared.
    factors: Sequence[str]  # What it is adjusted for, besides the date.
    rows: Mapping[str, Adjusted]  # By deviation.
    sizes: Mapping[str, int]


def adjusted(member: Member, run: Run, outcome: Outcome) -> Adjustment | None:
    """Compare each kind of deviation with what the unflagged cases lead one to expect of such patients.

    A time or a number is compared by the share in its highest quarter. Return None with too few cases.
    """
    rows, groups = np.flatnonzero(outcome.known), groups_of(run)
    if not len(rows):
        return None
    title, values = outcome.title, outcome.values[rows]
    if outcome.unit != "share":
        edge = float(np.quantile(values.astype(float), HIGHEST_QUARTER))
        title, values = f"Share with {title.removeprefix('Median ')} over {outcome.text(edge)}", values > edge
    has_it, unflagged = values.astype(bool), ~np.isin(rows, groups[0][1])
    if not Expectation.is_possible(has_it, unflagged):
        return None
    cases = VersionCases(run.version)
    known = known_in(run.version, criteria.visibility_of(member, run.study.dataset))
    known = replace(
        known,
        attributes=[it for it in known.attributes if it not in outcome.attributes],
        event_attributes=[it for it in known.event_attributes if it not in outcome.attributes],
    )
    factors, _ = known_factors(cases, rows, has_it, known, np.zeros(cases.count, np.int64))
    expectation = Expectation(has_it, factors, cases.starts[rows] // DAY * cases.has_times, unflagged)
    places = {name: np.searchsorted(rows, it[outcome.known[it]]) for name, it in groups}
    places = {name: it for name, it in places.items() if len(it) >= MIN_GROUP_SIZE}
    return Adjustment(
        title,
        [it.title for it in expectation.factors],
        {name: expectation.of(it) for name, it in places.items()},
        {name: len(it) for name, it in places.items()},
    )
