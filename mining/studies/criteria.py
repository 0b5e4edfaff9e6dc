"""The base of criteria on what a run found."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from django.db.models import Q, QuerySet

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.cases.services import blinding
from mining.cases.services.criteria import Finding
from mining.datasets.services.logs.columns import load_case_keys
from mining.engines.criteria.cases import Integers, Mask
from mining.engines.parameters import parameter
from mining.models.datasets import Dataset, Version
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.studies.services import sharing

MAX_RUNS_OFFERED = 20


class RunFinding(Finding):
    """A finished run found something in the case. A case that the run never saw does not meet it."""

    run: int = parameter(..., "Run", "", ge=1, lt=2**63)
    suitable: ClassVar[Q]  # The runs that have such findings.

    @classmethod
    def choices(cls, member: Member, dataset: Dataset) -> Mapping[str, Mapping[object, str]]:
        return {"run": {run.pk: str(run) for run in cls.offered_runs(member, dataset).defer("summary")}}

    @classmethod
    def offered_runs(cls, member: Member, dataset: Dataset) -> QuerySet[Run]:
        """Return the latest runs whose results the member may see."""
        runs = Run.objects.none() if blinding.blinding_round(member, dataset) else cls._finished(dataset)
        return sharing.visible_runs(member, runs).order_by("-pk")[:MAX_RUNS_OFFERED]

    def check(self, member: Member, dataset: Dataset) -> None:
        blinding.check(member, dataset)
        self._run_among(self._finished(dataset).filter(sharing.shown_to(member)))

    def find(self, version: Version) -> Mask:
        keys = self.case_keys(self._run_among(self._finished(version.dataset)))
        return np.isin(load_case_keys(version), keys)

    def case_keys(self, run: Run) -> Integers:
        """Return the keys of the cases that meet it, which find them in any version."""
        raise NotImplementedError

    @classmethod
    def _finished(cls, dataset: Dataset) -> QuerySet[Run]:
        runs = Run.objects.filter(cls.suitable, study__dataset=dataset, job__state=Job.State.DONE)
        return runs.select_related("study", "version")

    def _run_among(self, runs: QuerySet[Run]) -> Run:
        if run := runs.filter(pk=self.run).first():
            return run
        raise Refusal("That run has been deleted, has no such results, or is hidden from your role.")
