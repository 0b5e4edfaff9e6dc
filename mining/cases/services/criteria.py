"""Evaluates criteria on a log's version, and decides who may ask which."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import TypeVar

import numpy as np
from django.core.exceptions import PermissionDenied
from django.db.models import F, Func, IntegerField, Q, Value
from django.db.models.lookups import GreaterThan
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.datasets.services.logs.activities import former_groups, step_names
from mining.datasets.services.logs.columns import VersionCases, load_case_keys
from mining.engines.criteria.base import Criterion, Visibility, revealed_by
from mining.engines.criteria.between import TimeBetween, Timing
from mining.engines.criteria.cases import CaseColumns, Mask
from mining.engines.criteria.logic import meeting_all
from mining.engines.logs.event_log import NO_VALUE
from mining.engines.logs.free_text import COLUMNS
from mining.engines.words import listed, quoted
from mining.models.datasets import Dataset, Version, Vocabulary

MAX_SUGGESTIONS = 500
MAX_CLOSE_NAMES = 3
Scalar = TypeVar("Scalar", bound=np.generic)
Some = TypeVar("Some", bound=Criterion)


class Finding(Criterion):
    """The base of criteria that read the database. Each feature declares its own in its `criteria` module.

    Thresholds move, verdicts change and runs are deleted. So a finding cannot be saved in a cohort.
    """

    can_change = True

    @classmethod
    def choices(cls, member: Member, dataset: Dataset) -> Mapping[str, Mapping[object, str]]:
        """Return the values that a form offers for some fields, such as runs, each with its label."""
        return {}

    def check(self, member: Member, dataset: Dataset) -> None:
        """Raise `Refusal` if it refers to something that is gone, or that the member may not see."""
        raise NotImplementedError

    def find(self, version: Version) -> Mask:
        """Mark, by position, the version's cases that meet it."""
        raise NotImplementedError

    def evaluate(self, cases: CaseColumns) -> Mask:
        assert isinstance(cases, VersionCases)
        return self.find(cases.version)


def evaluate(version: Version, criteria: Sequence[Criterion]) -> Mask:
    """Mark, by position, the cases that meet all the criteria. Call `check_allowed` on a user's first."""
    return meeting_all([as_merged(version, criterion) for criterion in criteria], VersionCases(version))


def timing(version: Version, criterion: TimeBetween) -> Timing:
    """Return each case's time between the criterion's two events, by position."""
    return as_merged(version, criterion).timing(VersionCases(version))


def evaluate_on_whole(version: Version, criteria: Sequence[Criterion]) -> Mask:
    """Like `evaluate`, but judge a cohort's version on its source, where no event is renamed or left out."""
    return own_part(version, evaluate(version.whole, criteria))


def own_part(version: Version, of_whole: NDArray[Scalar]) -> NDArray[Scalar]:
    """Keep the values of a cohort's cases, given those of the version that it was derived from."""
    if not version.parent:
        return of_whole
    return of_whole[np.isin(load_case_keys(version.parent), load_case_keys(version))]  # Both by pseudonym.


def as_merged(version: Version, criterion: Some) -> Some:
    """Read each spelling that has been merged as the name that the version has for it."""
    return criterion.renamed(version.source.get("merged", {}))


def at_positions(chosen: Mask, field: str) -> Q:
    """Return a filter for the chosen ones among rows that `field` numbers, such as a run's by rank."""
    bitmap = Value(np.packbits(chosen, bitorder="little").tobytes())
    # The database may test another run's rows first, so their numbers must be in range too.
    bit = Func(bitmap, F(field) % len(chosen), function="get_bit", output_field=IntegerField())
    return Q(GreaterThan(bit, 0))


def visibility_of(member: Member | None, dataset: Dataset, *, shared_only: bool = False) -> Visibility:
    """Return what the member may see, or with no member what every role may.

    `shared_only` is for criteria that colleagues or studies will use, such as a cohort's. Whoever writes
    them, they may ask only about shared attributes, and never about free text.
    """
    identified = bool(member and member.can(Permission.SEE_IDENTITY))
    if identified and not shared_only:
        return Visibility()
    withheld = _withheld_text(dataset, () if shared_only else dataset.shared_free_text)
    return Visibility(dataset.shared_attributes, withheld, identified)


def _withheld_text(dataset: Dataset, shared: Collection[str]) -> dict[str, set[str]]:
    """Return each column that has free text in any version and is not `shared`, with its codes.

    Any version counts, since criteria are also evaluated on the older ones that runs used.
    """
    withheld: dict[str, set[str]] = {}
    found = Vocabulary.objects.filter(version__dataset=dataset, version__parent=None).exclude(free_text={})
    for free_text in found.values_list("free_text", flat=True).distinct():
        for column in free_text.keys() - set(shared):
            withheld.setdefault(column, set()).update(free_text[column])
    for column, codes in withheld.items():
        if column not in dataset.version.vocabulary.free_text:
            codes.update(getattr(dataset.version.vocabulary, f"{column}s"))
    return withheld


def check_allowed(
    member: Member, dataset: Dataset, criteria: Sequence[Criterion], *, shared_only: bool = False
) -> None:
    """Refuse criteria whose count would tell the member something that is hidden from them.

    Also refuse an activity that the log lacks, except in a cohort (`shared_only`), which later files may fit.
    """
    member.require(Permission.SEE_RESULTS)
    if revealed_by(criteria).dates and not member.can(Permission.SEE_IDENTITY):
        raise PermissionDenied(
            "An hour, a weekday, or a period other than whole quarters needs a role that sees dates."
        )
    if shared_only or not member.can(Permission.SEE_IDENTITY):
        check_shared(dataset, criteria, () if shared_only else dataset.shared_free_text)
    for part in (part for criterion in criteria for part in criterion.walk()):
        if isinstance(part, Finding):
            part.check(member, dataset)
    if not shared_only and dataset.kind == Dataset.Kind.LOG:
        _check_activities(dataset, {name for criterion in criteria for name in criterion.named_activities})


def _check_activities(log: Dataset, named: set[str]) -> None:
    """Refuse a name that no version of the log has. Older ones count, since runs still use them."""
    if not named:
        return
    current = [*log.version.vocabulary.activities, *step_names(log.version)]
    if unknown := named.difference(current, log.version.source.get("merged", {})):
        versions = Vocabulary.objects.filter(version__dataset=log, version__parent=None)
        unknown = unknown.difference(*versions.values_list("activities", flat=True).distinct())
        unknown -= former_groups(log)
    if unknown:
        name = min(unknown)
        close = " or ".join(map(quoted, _close_names(name, current)))
        advice = f"Did you mean {close}?" if close else "Choose one from the list."
        raise Refusal(f"The log has no activity {quoted(name)}. {advice}")


def _close_names(typed: str, names: Sequence[str]) -> list[str]:
    """Return the names that are spelled like the text, or have a word that is. The closest come first."""
    parts = [(part.casefold(), name) for name in names for part in (name, *name.split())]
    close = get_close_matches(typed.casefold(), {part for part, _ in parts}, MAX_CLOSE_NAMES, 0.7)
    found = dict.fromkeys(name for match in close for part, name in parts if part == match)
    return list(found)[:MAX_CLOSE_NAMES]


def check_shared(dataset: Dataset, criteria: Sequence[Criterion], free_text: Collection[str] = ()) -> None:
    """Refuse criteria on an unshared attribute, or on free text outside the columns `free_text`."""
    reveals = revealed_by(criteria)
    shared = Visibility(
        dataset.shared_attributes, _withheld_text(dataset, free_text) if reveals.texts else {}
    )
    if attributes := shared.hidden_attributes(reveals):
        raise Refusal(
            f"A criterion asks about an attribute that is no longer shared: {listed(attributes)}. "
            "Remove that criterion, or have an admin share the attribute."
        )
    if columns := shared.hidden_columns(reveals):
        raise Refusal(
            f"A criterion asks about free text among the {columns[0]}s, which may name a patient. "
            "Choose values from the list, or give smaller bounds."
        )


def suggest(
    version: Version, visibility: Visibility, among: str, name: str, activities: Collection[str]
) -> list[str]:
    """List the values that may be seen, the commonest first.

    `among` is "result" or "resource" of the activities, or "attribute" for the one with this name.
    """
    cases = VersionCases(version)
    if among in COLUMNS:
        column = cases.events(activities).column(among)
    elif visibility.attributes is not None and name not in visibility.attributes:
        return []
    elif name in version.vocabulary.attributes:
        column = cases.attribute(name)
    else:
        column = cases.events(activities).attribute(name)
    counts = np.bincount(column.codes[column.codes != NO_VALUE])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = (column.names[code] for code in commonest if visibility.shows(among, column.names[code]))
    return list(islice(shown, MAX_SUGGESTIONS))
