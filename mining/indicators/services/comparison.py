"""An indicator's misses and its other patients, as two groups to compare on a pathway."""

import numpy as np

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.cases.services.criteria import Finding
from mining.datasets.services.logs.columns import load_case_keys
from mining.engines.criteria.cases import Mask
from mining.engines.indicators.measures import Stay
from mining.indicators.services import indicators
from mining.indicators.services.drivers import Analysis
from mining.indicators.services.measuring import Patients, definition_of
from mining.models.datasets import Version
from mining.models.studies import Run
from mining.pathways.services.differences import Defining
from mining.pathways.services.groups import Basis, Division, defined_by

MISSES, OTHERS = "Misses", "The others who count"


class CountsAs(Finding):
    """The case counts in an indicator, as a miss or not, in the log's current version."""

    kind: str = ""  # Only Compare groups asks this.
    indicator: int = 0
    is_miss: bool = True

    def find(self, version: Version) -> Mask:
        indicator = version.dataset.indicators.get(pk=self.indicator)
        definition, patients = definition_of(indicator), Patients(indicator.dataset)
        evaluation = patients.of_version(definition)
        chosen = evaluation.is_counted & (definition.misses(evaluation) == self.is_miss)
        return np.isin(load_case_keys(version), patients.cases.keys[chosen])


def bases(member: Member, run: Run) -> list[Basis]:
    return [
        Basis(f"indicator:{it.pk}", it.name, "Missed an indicator or not")
        for it in indicators.indicators_of(member, run.study.dataset)
        if it.definition["measure"]["kind"] != "volume"
    ]


def division(member: Member, run: Run, by: str) -> Division | None:
    """Divide by the key of one of the `bases`. Return None for any other."""
    offered = indicators.indicators_of(member, run.study.dataset)
    if not (indicator := next((it for it in offered if f"indicator:{it.pk}" == by), None)):
        return None
    analysis = Analysis.shown_to(member, indicator)
    try:
        analysis.patients.of_version(analysis.definition)
    except Refusal:  # It is paused, so nobody counts.
        return Division(run, {})
    measure = analysis.definition.measure
    defining = Defining(stay=True) if isinstance(measure, Stay) else defined_by(measure.asks)
    groups = {name: [CountsAs(indicator=indicator.pk, is_miss=name == MISSES)] for name in (MISSES, OTHERS)}
    return Division(run, groups, {MISSES: analysis.meaning.removesuffix(".")}, True, defining=defining)
