"""The criterion that a case has been given a verdict."""

from typing import Literal

import numpy as np

from careweb.accounts.models import Member
from mining.cases.services import blinding
from mining.cases.services.criteria import Finding
from mining.datasets.services.logs.columns import load_case_keys
from mining.engines.criteria.cases import Mask
from mining.engines.parameters import parameter
from mining.models.datasets import Dataset, Version
from mining.models.review import Verdict
from mining.review.services.verdicts import standing

VerdictKind = Literal["care_problem", "justified", "data_error", "normal", "unsure"]
_LABELS = {kind.value: str(kind.label) for kind in Verdict.Kind}


class HasVerdict(Finding):
    """Some reviewer's latest verdict on the case is one of these."""

    title = "A verdict"
    kind: Literal["verdict"] = "verdict"
    verdicts: tuple[VerdictKind, ...] = parameter(..., "Is any of", "", choices=_LABELS, min_length=1)

    def check(self, member: Member, dataset: Dataset) -> None:
        blinding.check(member, dataset)

    def find(self, version: Version) -> Mask:
        keys = standing(version.dataset).filter(kind__in=self.verdicts).values_list("case", flat=True)
        return np.isin(load_case_keys(version), list(keys))

    def words(self) -> str:
        return "Has the verdict " + " or ".join(_LABELS[kind].lower() for kind in self.verdicts)
