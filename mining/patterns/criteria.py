"""The criterion that a case has a pattern that a run found."""

from typing import Literal

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q

from careweb.errors import Refusal
from mining.engines.criteria.cases import Integers
from mining.engines.parameters import parameter
from mining.models.studies import Run
from mining.patterns.results.runs import PatternResults
from mining.patterns.services.timelines import Supporters
from mining.studies.criteria import RunFinding


class HasPattern(RunFinding):
    """The case is among those that the run lists for this pattern."""

    title = "A pattern"
    suitable = Q(study__kind="log_patterns")
    kind: Literal["pattern"] = "pattern"
    number: int = parameter(..., "Pattern", "Its number in the run’s list.", ge=1, lt=2**31)

    def case_keys(self, run: Run) -> Integers:
        results = PatternResults(run)
        if self.number > len(results):
            raise Refusal(f"That run has no pattern {self.number}.")
        numbers = Supporters(results, results.pattern(self.number - 1)).patients().tolist()
        pseudonyms = run.mined_patients.filter(number__in=numbers).values("pseudonym")
        cases = run.study.dataset.cases.filter(pseudonym__in=pseudonyms)
        return np.array(cases.aggregate(all=ArrayAgg("pk", default=[]))["all"], np.int64)

    def words(self) -> str:
        return f"Has pattern {self.number} of the chosen run"
