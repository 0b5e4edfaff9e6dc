"""The Activities page's form. It carries a draft of the settings, and has a row for each step.

Rows come by the hundred, so the template draws them, and they are numbered by their places under the draft.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from django.http import QueryDict

from careweb.errors import Refusal
from mining.datasets.services.logs.steps import Member, Step, count_steps
from mining.engines.logs.activities.settings import ActivitySettings, Group, ReferenceRange
from mining.engines.words import quoted
from mining.models.datasets import Version

MAX_ROWS = 200
MAX_MEMBERS, MAX_ALL_MEMBERS = 300, 700  # That are listed, of one group and of all.
OPEN_ROWS = 40
ALL_RESULTS = "all"


@dataclass(frozen=True)
class StepRow:
    place: int
    step: Step
    group: Group | None  # Only one that holds something other than the activity of its own name.
    repeats: str
    is_key: bool
    is_start: bool
    is_end: bool
    outcome: str
    members: list[Member]  # Those that are listed.

    @property
    def result_choices(self) -> list[tuple[str, str]]:
        """The members that can give the step its result, each by its place."""
        giving = [(str(place), it.name) for place, it in enumerate(self.members) if it.has_results]
        if not (giving and self.group and self.group.is_mixed):
            return []
        return [("", "None"), (ALL_RESULTS, "That of any member: they share a scale"), *giving]

    @property
    def result(self) -> str:
        chosen = self.group.result_from if self.group else ()
        if len(chosen) > 1:
            return ALL_RESULTS
        return next((str(place) for place, it in enumerate(self.members) if it.name in chosen), "")


@dataclass(frozen=True)
class RangeRow:
    place: int
    activity: str
    limits: ReferenceRange | None


class ActivitiesForm:
    def __init__(self, version: Version, settings: ActivitySettings) -> None:
        self.version, self.settings = version, settings
        self.steps = count_steps(version, settings)
        self.problems: list[str] = []

    @cached_property
    def rows(self) -> list[StepRow]:
        """The groups and what is singled out are always listed, and the commonest of the rest."""
        settings, groups = self.settings, {group.name: group for group in self.settings.groups}
        named = settings.singled_out | groups.keys()
        listed = [it for place, it in enumerate(self.steps) if place < MAX_ROWS or it.name in named]
        sizes = [len(step.members) for step in listed if step.name in groups]
        fitting = (n for n in range(MAX_MEMBERS, 0, -1) if sum(min(n, it) for it in sizes) <= MAX_ALL_MEMBERS)
        most = next(fitting, 1)
        return [
            StepRow(
                place,
                step,
                group if (group := groups.get(step.name)) and not group.is_alone else None,
                group.repeats if group else settings.repeats,
                step.name in settings.key_steps,
                step.name in settings.stay_starts,
                step.name in settings.stay_ends,
                settings.outcomes.get(step.name, ""),
                step.members[:most],
            )
            for place, step in enumerate(listed)
        ]

    @cached_property
    def tables(self) -> tuple[list[StepRow], list[StepRow]]:
        """The rows that are shown at first, and the rarer ones that are folded away."""
        singled_out = self.settings.singled_out
        is_open = [
            row.place < OPEN_ROWS or bool(row.group) or row.step.name in singled_out for row in self.rows
        ]
        return (
            [row for row, shown in zip(self.rows, is_open, strict=True) if shown],
            [row for row, shown in zip(self.rows, is_open, strict=True) if not shown],
        )

    @cached_property
    def ranges(self) -> list[RangeRow]:
        cases: dict[str, int] = {}
        for member in (it for step in self.steps for it in step.members if it.has_results):
            cases[member.name] = cases.get(member.name, 0) + member.cases
        ranges = self.settings.ranges
        names = sorted(cases, key=lambda name: (name not in ranges, -cases[name]))[
            : max(MAX_ROWS, len(ranges))
        ]
        return [RangeRow(place, name, ranges.get(name)) for place, name in enumerate(names)]

    def entered(self, data: QueryDict) -> ActivitySettings:
        """Return the draft with what was entered on its page. What cannot be used is added to `problems`."""
        settings = self.settings
        with self.noting_problems():
            settings = settings.changed(
                **self._roles(data), ranges=self._ranges(data), maps_show_firsts="maps_show_firsts" in data
            )
        with self.noting_problems():
            settings = self._with_rules(settings, data)
        with self.noting_problems():
            settings = settings.with_activities_in(self._moves(data))
        with self.noting_problems():
            typed = {
                row.step.name: data.get(f"name-{row.place}", "").strip() for row in self.rows if row.group
            }
            renamed = {name: new for name, new in typed.items() if new and new != _as_typed(name)}
            settings = settings.with_groups_renamed(renamed) if renamed else settings
        return self._with_true_reasons(settings)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Keep a refusal for the page, so that one mistake does not lose the other changes."""
        try:
            yield
        except Refusal as refusal:
            self.problems.append(str(refusal))

    def _roles(self, data: QueryDict) -> dict[str, object]:
        settings, listed = self.settings, {row.step.name for row in self.rows}

        def ticked(field: str, before: tuple[str, ...]) -> list[str]:
            places = set(data.getlist(field))
            now = [row.step.name for row in self.rows if str(row.place) in places]
            return list(dict.fromkeys([*(it for it in before if it in now or it not in listed), *now]))

        outcomes: dict[str, object] = {it: kind for it, kind in settings.outcomes.items() if it not in listed}
        outcomes |= {row.step.name: kind for row in self.rows if (kind := data.get(f"outcome-{row.place}"))}
        return {
            "key_steps": ticked("key", settings.key_steps),
            "stay_starts": ticked("start", settings.stay_starts),
            "death_is_only_end": "death_is_only_end" in data,
            "stay_ends": ticked("end", settings.stay_ends),
            "outcomes": outcomes,
        }

    def _ranges(self, data: QueryDict) -> dict[str, ReferenceRange]:
        ranges = dict(self.settings.ranges)
        for row in self.ranges:
            try:
                limits = {side: _number(data.get(f"{side}-{row.place}", "")) for side in ("low", "high")}
                if limits == {"low": None, "high": None}:
                    ranges.pop(row.activity, None)
                else:
                    unit = data.get(f"unit-{row.place}", "").strip()
                    ranges[row.activity] = ReferenceRange.checked({**limits, "unit": unit})
            except Refusal as refusal:
                self.problems.append(f"The range of {quoted(row.activity)}: {refusal}")
        return ranges

    def _with_rules(self, settings: ActivitySettings, data: QueryDict) -> ActivitySettings:
        """Set each step's repeats and result. An activity gets a group of its own to hold them."""
        groups = {group.name: dict(group) for group in settings.groups}
        for row in self.rows:
            name = row.step.name
            if (repeats := data.get(f"repeats-{row.place}", row.repeats)) != row.repeats:
                groups.setdefault(name, {"name": name, "activities": [name]})["repeats"] = repeats
            if row.result_choices and (result := data.get(f"result-{row.place}", row.result)) != row.result:
                members = enumerate(row.step.members)
                groups[name]["result_from"] = [
                    it.name for at, it in members if result in (ALL_RESULTS, str(at))
                ]
        return settings.changed(groups=list(groups.values()))

    def _moves(self, data: QueryDict) -> dict[str, str]:
        chosen, target = list(self._chosen(data)), data.get("target", "").strip()
        if data.get("action") == "separate":
            if not chosen:
                raise Refusal("Tick the activities to take out of their groups.")
            return {name: name for name in chosen}
        if (data.get("action") == "move" or chosen or target) and not (chosen and target):
            raise Refusal(
                "Name the group that the chosen activities go to."
                if chosen
                else "No activity is chosen for that group. Tick some, or give a word that their names have."
            )
        return dict.fromkeys(chosen, target)

    def _chosen(self, data: QueryDict) -> Iterator[str]:
        ticked, word = set(data.getlist("chosen")), data.get("containing", "").strip().casefold()
        for row in self.rows:
            yield from (it.name for at, it in enumerate(row.members) if f"{row.place}-{at}" in ticked)
        yield from (name for name in self.version.vocabulary.activities if word and word in name.casefold())

    def _with_true_reasons(self, settings: ActivitySettings) -> ActivitySettings:
        """Drop the reason for each list that is no longer the proposed one."""
        lists = set(settings.reasons) - {"groups", "bundles", "repeats"}
        changed = {topic for topic in lists if getattr(settings, topic) != getattr(self.settings, topic)}
        return settings.changed(
            reasons={topic: it for topic, it in settings.reasons.items() if topic not in changed}
        )


def _as_typed(name: str) -> str:
    """Return the name as a text box sends it back."""
    return name.replace("\r", "").replace("\n", "").strip()


def _number(text: str) -> float | None:
    try:
        if not text.strip():
            return None
        if isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise Refusal(f"{quoted(text)} is not a number.")
