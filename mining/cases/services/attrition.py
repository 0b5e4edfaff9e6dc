"""A cohort in words, step by step, with the cases that each step leaves."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.services import saved
from mining.cases.services.deriving import SOURCES
from mining.engines import words
from mining.engines.logs.cohorts import Condition, Definition, Step, Wait, quarter_name
from mining.engines.words import listed, quoted
from mining.models.datasets import Cohort, Dataset
from mining.models.studies import Run

_OF_ACTIVITIES = {
    "has_any": ("Has {}", "Has any of {}"),
    "lacks": ("Lacks {}", "Has none of {}"),
    "starts_with": ("Starts with {}", "Starts with one of {}"),
    "ends_with": ("Ends with {}", "Ends with one of {}"),
}
_PLAIN = {
    "complete_only": "Complete: has one of the log’s usual endings",
    "sound_only": "No placeholder date, and no row left out at import",
    "ignored": "Has an event left after ignoring",
}
_MOST_NAMES = 200


@dataclass(frozen=True)
class Row:
    text: str
    left: int
    dropped: int
    share: float


@dataclass(frozen=True)
class Attrition:
    rows: list[Row]  # The first is the whole dataset.
    relabelling: list[tuple[str, str]]

    @property
    def total(self) -> int:
        return self.rows[0].left

    @property
    def size(self) -> int:
        return self.rows[-1].left


def live(member: Member, dataset: Dataset, definition: Definition) -> Attrition:
    saved.check_allowed(member, dataset, definition)
    counts = SOURCES[dataset.kind].counts(dataset.version, definition)
    return _table(dataset, definition, counts, member.can(Permission.SEE_IDENTITY))


def of_run(run: Run, member: Member | None = None) -> Attrition | None:
    """Once its cohort has been chosen. With no member, as for one who sees no dates."""
    if not (run.cohort and run.version.parent_id):
        return None
    identified = bool(member and member.can(Permission.SEE_IDENTITY))
    definition = Definition.checked(run.cohort["definition"])
    return _table(run.study.dataset, definition, run.version.source["attrition"], identified)


def in_words(member: Member, cohort: Cohort) -> list[str]:
    """Its steps, with no counting."""
    shared, identified = cohort.dataset.shared_attributes, member.can(Permission.SEE_IDENTITY)
    return [_text(step, shared, identified) for step in saved.definition_of(cohort).steps]


def wait_in_words(wait: Wait) -> str:
    after, activity = quoted(wait.after), quoted(wait.activity)
    bounds = [
        f"{word} {words.duration(bound)}"
        for word, bound in zip(("more than", "at most"), wait.bounds, strict=True)
        if bound is not None
    ]
    if not bounds:
        return f"No {activity} after {after}" if wait.or_never else f"{activity} after {after}"
    return f"{activity} {' and '.join(bounds)} after {after}{', or never' if wait.or_never else ''}"


def _table(dataset: Dataset, definition: Definition, counts: Sequence[int], identified: bool) -> Attrition:
    texts = ["All cases", *(_text(step, dataset.shared_attributes, identified) for step in definition.steps)]
    rows = [
        Row(text, left, before - left, left / max(counts[0], 1))
        for text, left, before in zip(texts, counts, [counts[0], *counts], strict=False)
    ]
    relabelling = [(name, listed(names, _MOST_NAMES)) for name, names in definition.groups.items()]
    ignored = [("Ignored", listed(definition.ignored, _MOST_NAMES))] if definition.ignored else []
    return Attrition(rows, relabelling + ignored)


def _text(step: Step, shared: Collection[str], identified: bool) -> str:
    if step.rule == "period":
        return f"First event {_period(*step.value, identified=identified)}"
    if step.rule == "attribute":
        return (
            _condition(step.value)
            if identified or step.value.name in shared
            else "An attribute that is no longer shared"
        )
    if step.rule == "stay":
        return f"Stay {_bounds(*step.value)} days"
    if step.rule == "followed":
        return f"Has {quoted(step.value.after)}, then {quoted(step.value.activity)}"
    if step.rule == "wait":
        return wait_in_words(step.value)
    if step.rule in _OF_ACTIVITIES:
        return _OF_ACTIVITIES[step.rule][len(step.value) > 1].format(listed(step.value, _MOST_NAMES))
    return _PLAIN[step.rule]


def _period(first: date | None, last: date | None, *, identified: bool) -> str:
    is_whole = Definition(first_day=first, last_day=last).has_whole_quarters

    def spelled(day: date) -> str:
        return f"{day.day} {day:%b %Y}" if identified and not is_whole else quarter_name(day)

    within = "" if identified or is_whole else "a day in "
    return " ".join(
        f"{word} {within}{spelled(day)}" for word, day in (("from", first), ("up to", last)) if day
    )


def _condition(condition: Condition) -> str:
    parts = [listed(condition.values, _MOST_NAMES)] if condition.values else []
    if len(condition.values) > 1:
        parts[0] = f"one of {parts[0]}"
    if condition.least is not None or condition.most is not None:
        parts.append(_bounds(condition.least, condition.most))
    return f"{condition.name} is {' and '.join(parts) or 'given'}"


def _bounds(least: float | None, most: float | None) -> str:
    if least is None or most is None:
        return f"at most {most:.15g}" if least is None else f"at least {least:.15g}"
    return f"from {least:.15g} to {most:.15g}"
