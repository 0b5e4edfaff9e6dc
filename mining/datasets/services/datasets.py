"""What event logs and claims have in common: a name, versions and cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from django.db import transaction
from django.db.models import Max, QuerySet
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining import features
from mining.models.bulk import MANY_ROWS, copy_rows, new_keys
from mining.models.datasets import Case, Dataset, Version


class Deleted(Refusal):
    pass


def datasets_of(member: Member) -> QuerySet[Dataset]:
    return member.hospital.datasets.select_related("current").order_by("-pk")


def lock(dataset: Dataset) -> None:
    """Lock a dataset until the transaction ends, so that two imports into it take turns."""
    rows = Dataset.objects.select_for_update(no_key=True)
    try:
        dataset.refresh_from_db(from_queryset=rows)
    except Dataset.DoesNotExist:
        raise Deleted(f"“{dataset}” has just been deleted.") from None


def add_version(dataset: Dataset, **fields: Any) -> Version:
    last = dataset.versions.aggregate(last=Max("number", default=0))["last"]
    dataset.current = Version.objects.create(dataset=dataset, number=last + 1, **fields)
    dataset.save(update_fields=["current"])
    return dataset.current


def announce_change(dataset: Dataset) -> None:
    """Let later features follow a log whose current version is now another, or has lost a patient."""
    for hook in features.hooks("log_changed"):
        hook(dataset)


def ensure_cases(
    dataset: Dataset, identifiers: Sequence[str], pseudonyms: Sequence[str]
) -> NDArray[np.int64]:
    """Return the primary key of each case, adding those that the dataset lacks."""
    known = dataset.cases.filter(pseudonym__in=pseudonyms) if len(pseudonyms) < MANY_ROWS else dataset.cases
    key_of = dict(known.values_list("pseudonym", "pk"))
    cases = pl.DataFrame(
        [identifiers, pseudonyms], dict.fromkeys(["identifier", "pseudonym"], pl.String), orient="col"
    )
    keys = cases["pseudonym"].replace_strict(key_of, default=0, return_dtype=pl.Int64).to_numpy(writable=True)
    # In the order of the index, which is then only added to at its end.
    new = cases.with_row_index().filter(keys == 0).sort("pseudonym")
    keys[new["index"].to_numpy()] = added = new_keys(Case, len(new))
    rows = new.select(pl.Series("id", added), pl.lit(dataset.pk), "identifier", "pseudonym").iter_rows(
        buffer_size=MANY_ROWS
    )
    copy_rows(Case, ["id", "dataset", "identifier", "pseudonym"], rows)
    return keys


@transaction.atomic
def change_dataset(
    *,
    actor: Member,
    dataset: Dataset,
    name: str | None = None,
    shared_attributes: Sequence[str] | None = None,
    shared_free_text: Sequence[str] | None = None,
) -> None:
    """Rename a dataset, or change what it shares with researchers.

    What is not given stays as it is stored, so that a rename cannot undo a colleague's unsharing.
    """
    actor.require(Permission.MANAGE_DATA)
    lock(dataset)
    before = dataset.name, dataset.shared_attributes, dataset.shared_free_text
    if name is not None and name != dataset.name:
        trail.changed(actor, f"Renamed “{dataset.name}” to “{name}”")
        dataset.name = name
    if shared_attributes is not None and set(shared_attributes) != set(dataset.shared_attributes):
        shared = ", ".join(shared_attributes) or "none"
        trail.changed(actor, f"Set the attributes of “{dataset.name}” that researchers see: {shared}")
        dataset.shared_attributes = list(shared_attributes)
    if shared_free_text is not None and set(shared_free_text) != set(dataset.shared_free_text):
        dataset.shared_free_text = sorted(set(shared_free_text))
        shared = ", ".join(dataset.shared_free_text) or "none"
        trail.changed(actor, f"Set the columns of “{dataset.name}” whose free text researchers see: {shared}")
    if (dataset.name, dataset.shared_attributes, dataset.shared_free_text) != before:
        dataset.save(update_fields=["name", "shared_attributes", "shared_free_text"])
