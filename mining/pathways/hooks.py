"""What pathway studies add to the features below them. `mining.features` finds these by name."""

from careweb.accounts.models import Member
from mining.models.datasets import Dataset
from mining.studies.lookups import newest_of_all_cases


def cohort_context(member: Member, dataset: Dataset) -> dict[str, object]:
    """Link a cohort's page to its comparison on the pathway."""
    return {"pathway_study": newest_of_all_cases(member, dataset, "pathway")}
