"""The base class of criteria, their registry, and what a reader may see of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
)

from mining.engines.criteria.cases import CaseColumns, Mask
from mining.engines.logs.free_text import is_free_text
from mining.engines.parameters import Parameters
from mining.engines.words import listed

MAX_CRITERIA = 250  # In one list, with all that are nested in it.
MAX_DEPTH = 4  # Of groups within groups.
MAX_NAMES_IN_WORDS = 200
KINDS: dict[str, type["Criterion"]] = {}


@dataclass(frozen=True)
class Among:
    """Annotates a field that holds names from the data, so that a form can suggest them."""

    names: str  # "activities", "attributes", "event_attributes", "results", "resources" or "values".


Activities = Annotated[tuple[str, ...], Among("activities")]


@dataclass(frozen=True)
class Reveals:
    """What the answer to a criterion tells about a case, beyond what every role sees."""

    attributes: frozenset[str] = frozenset()
    texts: frozenset[tuple[str, str]] = frozenset()  # ("result" or "resource", a value that is asked for).
    dates: bool = False

    def __or__(self, other: "Reveals") -> "Reveals":
        return Reveals(
            self.attributes | other.attributes, self.texts | other.texts, self.dates or other.dates
        )


@dataclass(frozen=True)
class Visibility:
    """What a reader may see. The default is everything."""

    attributes: Collection[str] | None = None  # None for all.
    # Each column whose free text is withheld, with those of its values that are codes instead.
    withheld: Mapping[str, Collection[str]] = field(default_factory=dict)
    dates: bool = True

    def hidden_attributes(self, reveals: Reveals) -> list[str]:
        return [] if self.attributes is None else sorted(reveals.attributes.difference(self.attributes))

    def hidden_columns(self, reveals: Reveals) -> list[str]:
        """Return the columns whose withheld free text is asked about."""
        return sorted({column for column, text in reveals.texts if not self.shows(column, text)})

    def shows(self, column: str, text: str) -> bool:
        return column not in self.withheld or not is_free_text(text, self.withheld[column])

    def allows(self, reveals: Reveals) -> bool:
        is_hidden = self.hidden_attributes(reveals) or self.hidden_columns(reveals)
        return not is_hidden and (self.dates or not reveals.dates)


class Part(Parameters):
    """A criterion, or a group of fields within one."""

    advanced_title: ClassVar[str] = ""  # What a form calls its advanced fields. By default it lists them.

    @field_validator("*")
    @classmethod
    def _has_no_nul(cls, value: Any) -> Any:
        if any(isinstance(it, str) and "\0" in it for it in (value if isinstance(value, tuple) else [value])):
            raise ValueError("A name cannot hold a NUL character.")
        return value

    def walk(self) -> Iterator["Part"]:
        """Yield this part, and all that are nested in it."""
        yield self
        for _, value in self:
            for item in value if isinstance(value, tuple) else [value]:
                if isinstance(item, Part):
                    yield from item.walk()

    @property
    def named_activities(self) -> set[str]:
        return {
            name for part in self.walk() for key in part._activity_fields() for name in getattr(part, key)
        }

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a copy in which each activity has its name in `names`, if it has one there."""

        def follow(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(follow, value))
            return value.renamed(names) if isinstance(value, Part) else value

        values = {key: follow(value) for key, value in self}
        values |= {key: tuple(names.get(it, it) for it in values[key]) for key in self._activity_fields()}
        return self.model_copy(update=values)

    @classmethod
    def _activity_fields(cls) -> list[str]:
        return [key for key, info in cls.model_fields.items() if Among("activities") in info.metadata]


class Criterion(Part):
    """A statement that is true or false of each case.

    A subclass that gives `kind` a default is registered under it, and so is taken by forms and the API.
    Claims take only those that `mining.engines.patterns.selection.applies` accepts.
    """

    kind: str
    title: ClassVar[str]  # Its name in a form's menu.
    can_change: ClassVar[bool] = False  # Whether its answer can change while the data does not.

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(kind := cls.model_fields["kind"].default, str) and kind:
            assert kind not in KINDS, f"Two criteria have the kind “{kind}”."
            KINDS[kind] = cls

    @model_serializer(mode="wrap")
    def _with_kind(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"kind": self.kind, **serialize(self)}  # Also where defaults are left out.

    def evaluate(self, cases: CaseColumns) -> Mask:
        """Mark the cases that meet it."""
        raise NotImplementedError

    def words(self) -> str:
        """Say it in full, as a sentence with no full stop. Pages call `describe`."""
        raise NotImplementedError

    def negated_words(self) -> str:
        return f"Not: {self.words()}"

    def undated_words(self) -> str:
        return "A condition on the hour or weekday"

    @property
    def reveals(self) -> Reveals:
        return Reveals()

    @property
    def steps(self) -> Sequence["Criterion"]:
        """Its rows in an attrition table. Together they keep the same cases as it does."""
        return [self]

    def notes(self, cases: CaseColumns) -> list[str]:
        """Return sentences that help to read its count, such as how many results could not be compared."""
        return []

    def describe(self, visibility: Visibility) -> str:
        """Say it without anything that the reader may not see."""
        if visibility.hidden_attributes(self.reveals):
            return "An attribute that is no longer shared"
        if visibility.hidden_columns(self.reveals):
            return "A condition on free text"
        return self.words() if visibility.allows(self.reveals) else self.undated_words()


def parse_criterion(value: Any) -> Criterion:
    """Build the criterion of the class that `kind` names. Raises ValueError with a message for the user."""
    if isinstance(value, Criterion):
        return value
    kind = value.get("kind") if isinstance(value, Mapping) else None
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"A criterion needs a “kind”, which is one of {listed(KINDS, len(KINDS))}.")
    try:
        return KINDS[kind].model_validate(value)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        message, path = first["msg"].removeprefix("Value error, "), ".".join(map(str, first["loc"]))
        is_plain = first["type"] == "value_error"
        raise ValueError(message if is_plain else f"“{path}” of a criterion “{kind}”: {message}") from None


def check_size(criteria: Any) -> Any:
    """Refuse a list that is too long or too deep, before anything recurses into it."""
    level, count = criteria if isinstance(criteria, list | tuple) else [], 0
    for _ in range(MAX_DEPTH + 1):
        if (count := count + len(level)) > MAX_CRITERIA:
            raise ValueError(f"There can be at most {MAX_CRITERIA} criteria.")
        inner = (
            it.get("criteria") if isinstance(it, Mapping) else getattr(it, "criteria", ()) for it in level
        )
        level = [it for group in inner if isinstance(group, list | tuple) for it in group]
    if level:
        raise ValueError(f"Groups of criteria can be nested at most {MAX_DEPTH} deep.")
    return criteria


AnyCriterion = Annotated[SerializeAsAny[Criterion], BeforeValidator(parse_criterion)]
Criteria = Annotated[tuple[AnyCriterion, ...], BeforeValidator(check_size)]


def revealed_by(criteria: Sequence[Criterion]) -> Reveals:
    reveals = Reveals()
    for criterion in criteria:
        reveals |= criterion.reveals
    return reveals


def names_in_words(names: Sequence[str], several: str = "any of") -> str:
    return f"{several} " * (len(names) > 1) + listed(names, MAX_NAMES_IN_WORDS)


def range_in_words(minimum: float | None, maximum: float | None) -> str:
    if minimum is None or maximum is None:
        return f"at most {maximum:.15g}" if minimum is None else f"at least {minimum:.15g}"
    return f"from {minimum:.15g} to {maximum:.15g}"


def check_order(low: Any, high: Any, message: str) -> None:
    if low is not None and high is not None and low > high:
        raise ValueError(message)


def first_that_can_change(criteria: Iterable[Criterion]) -> Criterion | None:
    """Find a criterion, however deeply nested, whose answer can change while the data does not."""
    parts = (part for criterion in criteria for part in criterion.walk())
    return next((part for part in parts if isinstance(part, Criterion) and part.can_change), None)
