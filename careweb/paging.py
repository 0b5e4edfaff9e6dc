"""Paging through a table of any length, for pages and the API."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

FAR = 1000


@dataclass(frozen=True)
class Counted:
    """Ordered rows for a paginator. Give their `total` where it is known, to spare the database counting."""

    rows: QuerySet[Any]
    total: int | None = None

    def __len__(self) -> int:
        return self.rows.count() if self.total is None else self.total

    def __getitem__(self, page: slice) -> QuerySet[Any]:
        if page.start < FAR:
            return self.rows[page]
        # Keys first, or every row that is skipped would be joined to its case.
        return self.rows.filter(pk__in=self.rows.values("pk")[page])


@dataclass(frozen=True)
class LazyRows:
    """For paging rows that are costly to make: only the keys of the page asked for are turned into rows."""

    keys: list[int]
    make: Callable[[list[int]], Iterable[object]]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, page: slice) -> Iterable[object]:
        return self.make(self.keys[page])
