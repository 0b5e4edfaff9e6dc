"""A log's activity settings: a portable document that says what its activities mean.

A *step* is what analyses see: a group, or an activity that is in no group.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, ValidationError, model_validator

from mining.engines.logs.limits import ACTIVITIES, NAME_LENGTH
from mining.engines.logs.measurements import unit_key
from mining.engines.parameters import InvalidParameter, Parameters
from mining.engines.words import quoted

MAX_GROUPS = 1_000
MAX_BYTES = 5_000_000
RESOURCE = "resource"  # As a column, who did the event.

Name = Annotated[str, StringConstraints(min_length=1, max_length=NAME_LENGTH, pattern=r"^[^\x00]*$")]
Text = Annotated[str, StringConstraints(max_length=4 * NAME_LENGTH, pattern=r"^[^\x00]*$")]
Names = Annotated[tuple[Name, ...], Field(max_length=ACTIVITIES)]

# The name of a group of all that is left, and the end of the name of one for the rest of a family.
OTHER, REST = "Other", ": other"

Repeats = Literal["kept", "instant", "minutes", "day", "days", "run", "case"]
REPEATS: dict[Repeats, str] = {
    "kept": "Keep every event",
    "instant": "One for events at the same time",
    "minutes": "One for events minutes apart",
    "day": "One a day",
    "days": "One for days in a row",
    "run": "One until something else happens",
    "case": "Only the first",
}
Outcome = Literal["death", "intensive_care", "return", "other"]
OUTCOMES: dict[Outcome, str] = {
    "death": "Death",
    "intensive_care": "Intensive care",
    "return": "A return",
    "other": "Another outcome",
}
Level = Literal["recorded", "grouped", "first"]
LEVELS: dict[Level, str] = {
    "grouped": "as grouped",
    "first": "as grouped, and only the first time that a patient has each",
    "recorded": "as recorded",
}
Topic = Literal[
    "groups", "bundles", "repeats", "maps_show_firsts", "stay_starts", "stay_ends", "death_is_only_end",
    "outcomes", "key_steps", "ranges",
]  # fmt: skip


class Group(Parameters):
    """Events that are one step. A bundle, such as a blood panel, is a group whose `repeats` are `instant`."""

    name: Name
    activities: Names = ()
    prefix: Text = Field(default="", description="It also takes the activities whose names start so.")
    values: Names = Field(default=(), description="It also takes the events with these values of `column`.")
    other_values: bool = Field(default=False, description="It also takes the values that no group lists.")
    repeats: Repeats = "kept"
    result_from: Names = Field(default=(), description="The activities whose result is the step's result.")

    @property
    def is_mixed(self) -> bool:
        """Whether it can hold more than one activity."""
        return bool(len(self.activities) > 1 or self.prefix or self.values or self.other_values)

    @property
    def is_alone(self) -> bool:
        """Whether it is only one activity, under that activity's own name."""
        return not self.is_mixed and self.activities == (self.name,)


class ReferenceRange(Parameters):
    """The normal results of an activity, with both limits included."""

    low: float | None = None
    high: float | None = None
    unit: Text = Field(default="", description="Results that state another unit are not marked.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low is None and self.high is None:
            raise ValueError("Give a lower or an upper limit.")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("The lower limit is above the upper one.")
        return self

    def applies_to(self, unit: str) -> bool:
        return not unit or not self.unit or unit_key(unit) == unit_key(self.unit)

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            limits = f"up to {self.high:.10g}" if self.low is None else f"at least {self.low:.10g}"
        else:
            limits = f"{self.low:.10g} to {self.high:.10g}"
        return f"{limits} {self.unit}".rstrip()


class ActivitySettings(Parameters):
    """Starts, ends, outcomes and key steps name activities or groups. A recorded name comes first."""

    groups: tuple[Group, ...] = Field(default=(), max_length=MAX_GROUPS)
    column: Text = Field(default="", description="The event attribute, or `resource`, that has the values.")
    placed_by: Names = Field(default=(), description="The columns that tell a new activity's group.")
    repeats: Repeats = Field(default="kept", description="Of the activities that are in no group.")
    maps_show_firsts: bool = Field(default=False, description="Pathways show each step's first time only.")
    stay_starts: Names = Field(default=(), description="A stay starts with the first of these.")
    stay_ends: Names = Field(default=(), description="A stay ends with the first of these.")
    death_is_only_end: bool = Field(default=False, description="A discharge at or after a death joins it.")
    outcomes: dict[Name, Outcome] = {}
    key_steps: Names = ()
    ranges: dict[Name, ReferenceRange] = {}
    reasons: dict[Topic, Text] = Field(default={}, description="Why Careweb proposed each part.")

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        for problem, names in (
            ("Two groups are called {}.", [group.name for group in self.groups]),
            ("{} is in two groups.", [name for group in self.groups for name in set(group.activities)]),
            ("The value {} is in two groups.", [name for group in self.groups for name in set(group.values)]),
        ):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(problem.format(quoted(twice[0])))
        if sum(group.other_values for group in self.groups) > 1:
            raise ValueError("Only one group can take the other values.")
        if not self.column and any(group.values or group.other_values for group in self.groups):
            raise ValueError("A group lists values, so say which column has them.")
        return self

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        if len(data) > MAX_BYTES:
            raise InvalidParameter("", f"Activity settings may take up to {MAX_BYTES:,} bytes.")
        try:
            return cls.model_validate_json(data)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            place, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
            where = f" at {quoted(place)}" if place else ""
            raise InvalidParameter("", f"These activity settings are not valid{where}: {cause}") from invalid

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_text(self) -> str:
        return self.model_dump_json(indent=1, exclude_defaults=True) + "\n"

    def changed(self, **fields: object) -> Self:
        """Return the settings with these fields replaced, checked as a whole."""
        return self.checked(dict(self) | fields)

    @property
    def has_grouping(self) -> bool:
        """Whether the steps can differ from the recorded events."""
        return bool(self.groups) or self.repeats != "kept" or self.death_is_only_end

    @property
    def levels(self) -> list[Level]:
        """The levels at which a study can see the activities."""
        offered = {"grouped": self.has_grouping, "first": self.maps_show_firsts, "recorded": True}
        return [level for level in LEVELS if offered[level]]

    def at(self, level: Level) -> Self:
        """Return the settings that give the steps of this level."""
        if level == "recorded":
            return self.model_copy(update={"groups": (), "repeats": "kept", "death_is_only_end": False})
        if level == "first":
            groups = tuple(group.model_copy(update={"repeats": "case"}) for group in self.groups)
            return self.model_copy(update={"groups": groups, "repeats": "case"})
        return self

    @property
    def singled_out(self) -> set[str]:
        """The names that matter by themselves. Such an activity is only in a group that lists it."""
        return {*self.stay_starts, *self.stay_ends, *self.outcomes, *self.key_steps}

    @property
    def kept_on_maps(self) -> set[str]:
        """The steps that a simplified pathway shows even if they are uncommon."""
        return {*self.outcomes, *self.key_steps}

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)

    def with_activities_in(self, steps: Mapping[str, str], *, with_results: bool = False) -> Self:
        """Return the settings with each of these activities in the group named, which may be new.

        An activity that is given its own name is a step by itself, whatever its column or prefix says.
        `with_results`, their results become their steps' results.
        """
        members = {group.name: [it for it in group.activities if it not in steps] for group in self.groups}
        for activity, step in steps.items():
            members.setdefault(step, []).append(activity)
        present = {group.name: dict(group) for group in self.groups}
        groups = [
            Group.checked(present.get(name, {"name": name, "repeats": self.repeats}) | {"activities": own})
            for name, own in members.items()
        ]
        for place, group in enumerate(groups):
            staying = [it for it in group.result_from if steps.get(it, group.name) == group.name]
            joining = [it for it in group.activities if with_results and it in steps and it not in staying]
            groups[place] = group.model_copy(update={"result_from": (*staying, *joining)})
        return self.changed(groups=[it for it in groups if _takes_something(it)])

    def with_groups_renamed(self, names: Mapping[str, str]) -> Self:
        """Return the settings with groups renamed. Groups that get one name become one."""
        merged: dict[str, Group] = {}
        for group in sorted(self.groups, key=lambda it: it.name in names):  # One that keeps its name leads.
            name = names.get(group.name, group.name)
            fields = dict(group) | {"name": name}
            if first := merged.get(name):
                if first.prefix and group.prefix:
                    raise InvalidParameter(
                        "", f"{quoted(name)} can take activities by only one beginning of their names."
                    )
                lists = ("activities", "values", "result_from")
                fields = dict(first) | {it: getattr(first, it) + getattr(group, it) for it in lists}
                fields["prefix"] = first.prefix or group.prefix
                fields["other_values"] = first.other_values or group.other_values
            merged[name] = Group.checked(fields)
        # A group that is called after its one activity leaves that name to the activity.
        own = {group.name for group in self.groups if group.name in group.activities}
        followed = self.singled_out_as({name: new for name, new in names.items() if name not in own})
        return self.changed(groups=list(merged.values()), **followed)

    def without_groups(self, names: Collection[str]) -> Self:
        """Return the settings without these groups, and without what was said of them."""
        gone = {it.name for it in self.groups if it.name in names and it.name not in it.activities}
        of_groups = ("groups", "bundles", "repeats")
        return self.changed(
            groups=[group for group in self.groups if group.name not in names],
            stay_starts=[name for name in self.stay_starts if name not in gone],
            stay_ends=[name for name in self.stay_ends if name not in gone],
            key_steps=[name for name in self.key_steps if name not in gone],
            outcomes={name: kind for name, kind in self.outcomes.items() if name not in gone},
            reasons={topic: text for topic, text in self.reasons.items() if topic not in of_groups},
        )

    def following(self, merged: Mapping[str, str]) -> Self:
        """Return the settings with each merged spelling read as the name that it stands for.

        What is said of that name itself comes before what is said of a spelling.
        """
        if not merged:
            return self
        listed = {name: group.name for group in self.groups for name in group.activities}
        moved = {merged[name]: step for name, step in listed.items() if name in merged}
        placed = self.with_activities_in({name: it for name, it in moved.items() if name not in listed})
        groups = [
            group.model_copy(update={"result_from": _renamed(group.result_from, merged)})
            for group in placed.groups
        ]
        ranges = {merged[name]: it for name, it in self.ranges.items() if name in merged} | self.ranges
        return placed.changed(groups=groups, ranges=ranges, **self.singled_out_as(merged)).without(merged)

    def without(self, names: Collection[str]) -> Self:
        """Return the settings with no mention of these activities and values."""
        gone = set(names)

        def kept(listed: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(name for name in listed if name not in gone)

        lists = ("activities", "values", "result_from")
        groups = [it.model_copy(update={key: kept(getattr(it, key)) for key in lists}) for it in self.groups]
        groups = [group for group in groups if _takes_something(group)]
        gone -= {group.name for group in groups}
        return self.changed(
            groups=groups,
            stay_starts=kept(self.stay_starts),
            stay_ends=kept(self.stay_ends),
            key_steps=kept(self.key_steps),
            outcomes={name: kind for name, kind in self.outcomes.items() if name not in gone},
            ranges={name: limits for name, limits in self.ranges.items() if name not in gone},
            reasons={
                topic: text
                for topic, text in self.reasons.items()
                if not any(quoted(name) in text for name in gone)
            },
        )

    def singled_out_as(self, names: Mapping[str, str]) -> dict[str, object]:
        """Return the fields that single out steps, with these new names."""
        return {
            "stay_starts": _renamed(self.stay_starts, names),
            "stay_ends": _renamed(self.stay_ends, names),
            "key_steps": _renamed(self.key_steps, names),
            "outcomes": {names.get(name, name): kind for name, kind in self.outcomes.items()},
        }


def is_leftovers(step: str) -> bool:
    """Tell whether a step is named as a group of all that is left, and so is no one step of care."""
    return step == OTHER or step.endswith(REST)


def _renamed(listed: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names.get(name, name) for name in listed))


def _takes_something(group: Group) -> bool:
    return bool(group.activities or group.prefix or group.values or group.other_values)
