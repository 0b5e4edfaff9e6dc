"""Deleting rows that come by the million. Django would first load every one that others can refer to."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.db.models import QuerySet

from mining.models.jobs import Job

Row = TypeVar("Row", bound=models.Model)


class NotDeleted(models.Manager[Row]):
    def get_queryset(self) -> QuerySet[Row]:
        return super().get_queryset().filter(deletion=None)


class Deletable(models.Model):
    """A row that is hidden as soon as it is deleted. A job then removes it, with all that refers to it.

    A join does not hide it, so filter what belongs to datasets by `of_hospital`.
    """

    deletion = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")

    objects: ClassVar[NotDeleted[Self]] = NotDeleted()
    with_deleted: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True


def cascade_unloaded(collector: Any, field: object, rows: QuerySet[Any], using: str) -> None:
    """Cascade a deletion without loading the rows: an `on_delete` handler.

    Whatever refers to these rows must cascade too, and no signal is sent.
    """
    collector.fast_deletes += [*_dependants(rows), rows]


cascade_unloaded.lazy_sub_objs = True  # type: ignore[attr-defined]


def delete_rows_alone(rows: QuerySet[Any]) -> None:
    """Delete rows but not what refers to them. Write them again under the same keys before the commit."""
    rows._raw_delete(rows.db)


def delete_dependants(rows: QuerySet[Any]) -> None:
    """Delete all that a deletion of these rows would cascade to, and keep the rows."""
    for each in _dependants(rows):
        each._raw_delete(each.db)


def _dependants(rows: QuerySet[Any]) -> Iterator[QuerySet[Any]]:
    """Yield the rows that refer to these, furthest first, since each is found through those nearer."""
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if getattr(relation, "on_delete", None) in (models.CASCADE, cascade_unloaded):
            referring = relation.related_model._base_manager.filter(**{f"{relation.field.name}__in": rows})
            yield from _dependants(referring)
            yield referring
