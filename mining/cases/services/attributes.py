"""The order in which a case's attributes are read."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

Facts = list[tuple[str, str]]

MAX_LEADING, MAX_LEADING_LENGTH = 4, 40
_YES, _NO = {"true", "yes"}, {"false", "no"}


class Arranged(NamedTuple):
    """For cases/facts.html. Each attribute is in one part."""

    telling: Facts  # Those that a reason rests on.
    leading: Facts
    others: Facts
    yes: list[str]
    no: list[str]

    @property
    def folded(self) -> int:
        return len(self.others) + len(self.yes) + len(self.no)


def arranged(
    attributes: Facts, telling: Sequence[str] = (), useful: Collection[str] | None = None
) -> Arranged:
    """Put the `telling` ones first, then a few short ones that describe the patient, and fold the rest.

    `useful` names those that are neither identifiers nor restate the events, if that is known.
    """
    value_of = dict(attributes)
    first = [(name, value_of.pop(name)) for name in dict.fromkeys(telling) if name in value_of]
    yes, no = ([name for name, value in value_of.items() if value.lower() in said] for said in (_YES, _NO))
    rest = [(name, value) for name, value in value_of.items() if value.lower() not in _YES | _NO]
    leading = [
        (name, value)
        for name, value in rest
        if (useful is None or name in useful) and len(value) <= MAX_LEADING_LENGTH and not _is_code(value)
    ][:MAX_LEADING]
    return Arranged(first, leading, [fact for fact in rest if fact not in leading], yes, no)


def _is_code(value: str) -> bool:
    """Tell whether a value has the many digits of a record number or a date."""
    return sum(map(str.isdigit, value.partition(".")[0])) >= 6
