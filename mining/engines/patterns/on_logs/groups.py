"""The group of cases that emerging patterns set against the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from careweb.errors import Refusal
from mining.engines.criteria.base import Criterion
from mining.engines.criteria.case_facts import Attribute
from mining.engines.criteria.cases import CaseColumns, Integers, Mask
from mining.engines.criteria.events import HasEvent
from mining.engines.criteria.logic import meeting_all
from mining.engines.criteria.onsets import NO_ONSET, onsets
from mining.engines.logs.event_log import EventLog
from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.words import listed, quoted


class Group(NamedTuple):
    members: Mask
    onsets: Integers | None = None  # The instant of each member's defining event, if they all have one.

    @classmethod
    def meeting(cls, criteria: Sequence[Criterion], cases: CaseColumns) -> "Group":
        members, instants = meeting_all(criteria, cases), onsets(criteria, cases)
        return cls(members, None if (instants[members] == NO_ONSET).any() else instants)

    def take(self, cases: Integers) -> "Group":
        return Group(self.members[cases], None if self.onsets is None else self.onsets[cases])


def criteria_of(query: LogQuery, log: EventLog) -> list[Criterion]:
    """Return the criteria that the query's short ways of naming a group stand for."""
    if bool(query.group_attribute) == bool(query.outcome_activities):
        raise Refusal(
            "Emerging patterns set one group of cases against the rest. Name it in one way: "
            "by outcome activities, by an attribute and its value, by criteria, or by a list of cases."
        )
    if query.outcome_activities:
        return [HasEvent(activities=outcome_names(query, log))]
    name = spelled(list(log.case_attributes), query.group_attribute, "attribute", "group_attribute")
    value = spelled(log.case_attributes[name].names, query.group_value, "value", "group_value", show=False)
    return [Attribute(name=name, values=(value,))]


def outcome_names(query: LogQuery, log: EventLog) -> tuple[str, ...]:
    return tuple(
        spelled(log.activity.names, name, "activity", "outcome_activity") for name in query.outcome_activities
    )


def spelled(names: Sequence[str], name: str, what: str, field: str, *, show: bool = True) -> str:
    """Return the one of the names that is spelled so, exactly or else in another letter case."""
    alike = [name] if name in names else [it for it in names if it.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        known = f" There are: {listed(names)}." if show and names else ""
        raise InvalidParameter(field, f"No {what} is called {quoted(name)}.{known}")
    return alike[0]
