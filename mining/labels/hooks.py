"""What labels add to the features below them. `mining.features` finds these by name."""

from collections.abc import Iterator

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.stats.disclosure import Disclosure
from mining.labels.report import accuracy_sections
from mining.labels.services import labels
from mining.models.datasets import Case
from mining.models.studies import Run
from mining.studies.sections import Section


def case_context(member: Member, case: Case) -> dict[str, object]:
    """Show a case's labels on its page, to those who may label it."""
    return {"history": labels.history(member, case.labels.all())} if member.can(Permission.ANNOTATE) else {}


def flagged_sections(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    """Give an anomaly run's report its accuracy."""
    return accuracy_sections(run, disclosure)
