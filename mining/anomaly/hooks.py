"""What anomaly studies add to the features below them. `mining.features` finds these by name."""

from careweb.accounts.models import Member
from mining.models.datasets import Dataset
from mining.studies.lookups import newest_of_all_cases


def cohort_context(member: Member, dataset: Dataset) -> dict[str, object]:
    """Link a cohort's page to the flagged cases that are in it."""
    return {"anomaly_study": newest_of_all_cases(member, dataset, "anomaly")}
