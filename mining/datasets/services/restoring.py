"""Going back to an earlier version of a dataset."""

from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.datasets.services.datasets import announce_change
from mining.datasets.services.logs import archive
from mining.models.datasets import Version


@transaction.atomic
def restore_version(*, actor: Member, version: Version) -> None:
    """Make an earlier version the current one, to undo a wrong file or merge."""
    actor.require(Permission.MANAGE_DATA)
    if version.parent_id:
        raise Refusal("A cohort’s part of the data cannot be made the current version.")
    dataset = version.dataset
    archive.reopen(version)
    dataset.current = version
    dataset.save(update_fields=["current"])
    trail.changed(actor, f"Went back to version {version.number} of “{dataset.name}”")
    archive.tidy(dataset)
    announce_change(dataset)
