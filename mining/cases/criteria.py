"""The criterion that a case is in a saved cohort."""

from collections.abc import Mapping
from typing import Literal

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.cases.services import saved
from mining.cases.services.criteria import Finding, evaluate_on_whole
from mining.engines.criteria.cases import Mask
from mining.engines.parameters import parameter
from mining.models.datasets import Cohort, Dataset, Version

NO_SUCH_COHORT = "That cohort has been deleted, or your role cannot use it. Choose another."


class InCohort(Finding):
    """The case is in a saved cohort, as that is now defined."""

    title = "In a cohort"
    kind: Literal["cohort"] = "cohort"
    cohort: int = parameter(..., "Cohort", "", ge=1, lt=2**63)

    @classmethod
    def choices(cls, member: Member, dataset: Dataset) -> Mapping[str, Mapping[object, str]]:
        return {"cohort": {cohort.pk: cohort.name for cohort in saved.cohorts_of(member, dataset)}}

    def check(self, member: Member, dataset: Dataset) -> None:
        cohort = self._cohort_of(dataset)
        if not saved.may_see(member, saved.definition_of(cohort)):
            raise Refusal(NO_SUCH_COHORT)
        saved.usable_definition(cohort)

    def find(self, version: Version) -> Mask:
        return evaluate_on_whole(version, saved.definition_of(self._cohort_of(version.dataset)).steps)

    def words(self) -> str:
        return "In the chosen cohort"

    def _cohort_of(self, dataset: Dataset) -> Cohort:
        if cohort := dataset.cohorts.filter(pk=self.cohort).first():
            return cohort
        raise Refusal(NO_SUCH_COHORT)
