"""Fits a case of thousands of events on a page. Its table comes in parts, and its timeline is thinned."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator

from mining.cases.services.cases import ShownEvent

ROWS = 250  # Of a table, at a time.
POINTS = 800  # Of a timeline.
FREQUENT = 50  # Events of one activity in a long case.
EVERY = "all"


class Part(NamedTuple):
    """For cases/parts.html: the rows on show, and the ways to the others."""

    name: str  # The query parameter that chooses them.
    page: Page
    starts: list[tuple[str, str]]  # Each part's value of that parameter, and its place in the case.
    frequent: list[str] = []  # The activities that are left out, unless `has_every`.
    has_every: bool = True

    @property
    def previous(self) -> str:
        return self.starts[self.page.previous_page_number() - 1][0]

    @property
    def next(self) -> str:
        return self.starts[self.page.next_page_number() - 1][0]


def frequent_activities(activities: Sequence[str]) -> list[str]:
    """Return what crowds out the other steps of a long case, such as its vital signs."""
    counts = Counter(activities if len(activities) > ROWS else ())
    return [name for name, count in counts.most_common() if count > FREQUENT]


def part_of(rows: Sequence[Any], name: str, asked: str, event_of: Callable[[Any], ShownEvent]) -> Part:
    """Return the part of a table that is `asked` for, as "3" or "all-3"."""
    view, _, number = asked.rpartition("-")
    pages = Paginator(rows, ROWS)
    starts = [
        (f"{view and EVERY + '-'}{part}", event_of(row).position) for part, row in enumerate(rows[::ROWS], 1)
    ]
    return Part(name, pages.get_page(number), starts)


def events_part(events: Sequence[ShownEvent], marked: Collection[int], name: str, asked: str) -> Part:
    """Return a part of a case's events. Frequent ones are left out unless they are marked or asked for."""
    frequent, has_every = frequent_activities([it.activity for it in events]), asked.startswith(EVERY)
    left_out = set() if has_every else set(frequent)
    rows = [it for it in events if it.activity not in left_out or it.index in marked]
    if not rows:
        rows, frequent = list(events), []
    return part_of(rows, name, asked, lambda it: it)._replace(frequent=frequent, has_every=has_every)


def thinned(
    events: Sequence[ShownEvent], marked: Collection[int], place: Callable[[int], float]
) -> Sequence[ShownEvent]:
    """Choose the events to draw. A crowded row keeps one for each stretch of time, so its gaps show."""
    if len(events) <= POINTS:
        return events
    rows = defaultdict[str, list[ShownEvent]](list)
    for event in events:
        rows[event.activity].append(event)
    kept, width = {it.index for it in events if it.index in marked}, place(events[-1].elapsed) or 1
    for done, row in enumerate(sorted(rows.values(), key=len)):
        room = max((POINTS - len(kept)) // (len(rows) - done), 1)
        stretches = {int(room * place(it.elapsed) / width): it for it in reversed(row)}
        kept.update(it.index for it in (row if len(row) <= room else stretches.values()))
    return [it for it in events if it.index in kept]
