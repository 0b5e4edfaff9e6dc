"""What a page needs to list studies, and to offer new ones."""

from collections.abc import Collection, Sequence

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.services import datasets
from mining.models.datasets import Dataset
from mining.studies.menu import MenuItem
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS


def studies_under(member: Member, item: MenuItem) -> dict[str, object]:
    """Return the context of studies/question.html."""
    kinds = [name for name, kind in STUDY_KINDS.items() if kind.menu_item == item]
    listed = studies.studies_of(member, with_hidden=True).filter(kind__in=kinds)
    offers = choices(kinds, all_datasets(member)) if member.can(Permission.RUN_STUDIES) else {}
    return {"studies": listed, **offers}


def all_datasets(member: Member) -> list[Dataset]:
    return list(datasets.datasets_of(member).defer("current__summary"))


def choices(kinds: Collection[str], data: Sequence[Dataset]) -> dict[str, object]:
    """Return the context of studies/choices.html: each kind with the datasets that it can study."""
    chosen = [STUDY_KINDS[name] for name in kinds]
    return {
        "choices": [(kind, [it for it in data if it.kind == kind.dataset_kind]) for kind in chosen],
        "logs": [it for it in data if it.kind == Dataset.Kind.LOG],
    }
