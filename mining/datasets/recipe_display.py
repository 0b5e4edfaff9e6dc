"""A recipe as its pages show it: each table in sentences with their counts, and one case by day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from zoneinfo import ZoneInfo

from mining.engines.logs.recipes.description import describe
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import CasePreview, StepCount, TablePreview

ROLES = {
    "cases": "The cases",
    "events": "Events",
    "attributes": "Attributes",
    "lookup": "Look-up table",
    "unused": "Not used",
}
MAX_EVENTS = 500
LONGEST_RUN = 3  # More events in a row from one table are folded together.


@dataclass(frozen=True)
class TableCard:
    place: int  # In the recipe.
    name: str
    role: str
    links: list[str]  # The sentences on how its rows are linked and chosen.
    steps: list[tuple[str, StepCount | None]]  # A sentence on each thing that it gives, with its counts.
    lookups: list[StepCount]
    facts: TablePreview | None

    @property
    def role_title(self) -> str:
        return ROLES[self.role]


def table_cards(
    recipe: Recipe,
    steps: Sequence[StepCount],
    facts: Sequence[TablePreview] = (),
    order: Recipe | None = None,
) -> list[TableCard]:
    """Return the tables, the most important first. They go by their roles in `order`, so as to stay put."""
    counts = {(step.table, step.kind, step.index): step for step in steps}
    sentences, cards = describe(recipe), []
    for place, table in enumerate(recipe.tables):
        own = [counts.get((table.name, "events", index)) for index in range(len(table.events))]
        own += [counts.get((table.name, "attributes", 0))] if table.attributes else []
        lines = sentences[table.name]
        first = len(lines) - len(own)  # The events, then the attributes, are described last.
        cards.append(
            TableCard(
                place,
                table.name,
                recipe.role_of(table.name),
                lines[:first],
                list(zip(lines[first:], own, strict=True)),
                [step for step in steps if (step.table, step.kind) == (table.name, "lookup")],
                next((each for each in facts if each.name == table.name), None),
            )
        )
    roles = {table.name: order.role_of(table.name) for table in order.tables} if order else {}
    return sorted(cards, key=lambda card: list(ROLES).index(roles.get(card.name, card.role)))


@dataclass(frozen=True)
class Event:
    activity: str
    result: str
    table: str
    start: date | None  # A datetime, unless only its day is known.
    end: date | None

    @property
    def day(self) -> date | None:
        return _day(self.start)

    @property
    def clock(self) -> str:
        return _clock(self.start)

    @property
    def until(self) -> str:
        if not self.end or self.end == self.start:
            return ""
        day = f"{self.end.day} {self.end:%b}" if _day(self.end) != self.day else ""
        year = str(self.end.year) if self.start and self.end.year != self.start.year else ""
        return " ".join(filter(None, [day, year, _clock(self.end)]))


@dataclass(frozen=True)
class Timeline:
    days: list[tuple[date | None, list[list[Event]]]]  # Each day's events, alone or in runs.
    hidden: int  # The events past `MAX_EVENTS`.
    has_dates_among_times: bool


def timeline(case: CasePreview, recipe: Recipe, zone: str) -> Timeline:
    events = [
        Event(it["activity"], it["result"], it["table"], _moment(it["start"], zone), _moment(it["end"], zone))
        for it in case.events[:MAX_EVENTS]
    ]
    days = []
    for day, of_day in groupby(events, lambda event: event.day):
        runs: list[list[Event]] = []
        for table, of_table in groupby(of_day, lambda event: event.table):
            run = list(of_table)
            is_folded = len(run) > LONGEST_RUN and table not in ("", recipe.case_table)
            runs += [run] if is_folded else [[event] for event in run]
        days.append((day, runs))
    return Timeline(days, len(case.events) - len(events), len({bool(event.clock) for event in events}) > 1)


def _moment(text: str, zone: str) -> date | None:
    try:
        if "T" not in text:
            return date.fromisoformat(text)
        return datetime.fromisoformat(text).astimezone(ZoneInfo(zone))
    except (ValueError, OverflowError):  # Empty, or at the end of the calendar.
        return None


def _day(moment: date | None) -> date | None:
    return moment.date() if isinstance(moment, datetime) else moment


def _clock(moment: date | None) -> str:
    return f"{moment:%H:%M}" if isinstance(moment, datetime) else ""
