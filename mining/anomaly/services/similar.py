"""Who a reason's similar patients are, as far as a member may know. Nothing else reads `Reason.similar`."""

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.services import cases
from mining.engines.anomaly.reasons import Condition
from mining.models.anomaly import Reason
from mining.models.datasets import Dataset

WITHHELD = "The counts are for patients like this one."


def shown(member: Member, dataset: Dataset, reason: Reason) -> list[Condition]:
    """Return what the similar patients have in common, or nothing if the member may not see all of it.

    The other conditions alone would describe a larger group than the one that was counted.
    """

    def may_see(condition: Condition) -> bool:
        if condition.about == "attribute":
            return cases.may_see(member, dataset, condition.name)
        return condition.about in ("result", "step") or member.can(Permission.SEE_IDENTITY)

    conditions = list(map(Condition._make, reason.similar))
    return conditions if all(map(may_see, conditions)) else []


def in_words(member: Member, dataset: Dataset, reason: Reason) -> str:
    """Return the sentence that follows the reason's text. It is empty if all patients were counted."""
    if conditions := shown(member, dataset, reason):
        return f"Similar patients: {'; '.join(it.text for it in conditions)}."
    return WITHHELD if reason.similar else ""
