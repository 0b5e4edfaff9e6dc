"""Criteria on what a pathway or conformance run has stored of a case."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.datasets.services.logs.columns import load_case_keys
from mining.engines.criteria.cases import Integers
from mining.engines.parameters import parameter
from mining.engines.pathways.conformance.limits import IN_TIME
from mining.engines.words import quoted
from mining.models.datasets import Dataset
from mining.models.studies import Run
from mining.pathways.results.runs import ConformanceResults, map_results
from mining.studies.criteria import RunFinding


class HasDeviation(RunFinding):
    """The case departs from the run's pathway in this way, which is a `text` of the run's summary."""

    title = "A deviation from a pathway"
    suitable = Q(study__kind="conformance")
    kind: Literal["deviation"] = "deviation"
    text: str = parameter(..., "Deviation", "", min_length=1)

    @classmethod
    def choices(cls, member: Member, dataset: Dataset) -> Mapping[str, Mapping[object, str]]:
        runs = cls.offered_runs(member, dataset)
        texts = (row.text for run in runs for row in ConformanceResults(run).summary.deviations)
        return {"run": {run.pk: str(run) for run in runs}, "text": {text: text for text in texts}}

    def case_keys(self, run: Run) -> Integers:
        results = ConformanceResults(run)
        texts = [row.text for row in results.summary.deviations]
        if self.text not in texts:
            raise Refusal(f"That run does not list the deviation {quoted(self.text)}.")
        # The commonest are stored as arrays, which spare a scan of the rows.
        if (place := texts.index(self.text)) in results.comparable_deviations():
            return load_case_keys(run.version)[results.with_deviation(place)]
        fits = run.fits.filter(kinds__contains=[place])
        return np.array(fits.aggregate(all=ArrayAgg("trace__case", default=[]))["all"], np.int64)

    def words(self) -> str:
        return f"Has the deviation {quoted(self.text)}"


class KeptLimit(RunFinding):
    """The case had the step of one of the run's time limits in time. Only Compare groups asks this."""

    suitable = Q(study__kind="conformance")
    kind: str = ""
    place: int = 0

    def case_keys(self, run: Run) -> Integers:
        return load_case_keys(run.version)[ConformanceResults(run).limits()[self.place].outcome == IN_TIME]


class InLaterHalf(RunFinding):
    """The case is in the half of the run's cases that began later. Only Compare groups asks this."""

    suitable = Q()
    kind: str = ""

    def case_keys(self, run: Run) -> Integers:
        return load_case_keys(run.version)[map_results(run).in_later_half()]
