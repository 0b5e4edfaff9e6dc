"""What labels add to the features below them. `mining.features` finds these by name."""

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.labels.report import accuracy_sections
from mining.labels.services import labels
from mining.models.datasets import Case


def case_context(member: Member, case: Case) -> dict[str, object]:
    """Show a case's labels on its page, to those who may label it."""
    return {"history": labels.history(member, case.labels.all())} if member.can(Permission.ANNOTATE) else {}


flagged_sections = accuracy_sections  # An anomaly run's report gets its accuracy.
