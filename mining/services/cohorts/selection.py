"""A cohort's steps as filters on a log's traces. One scan counts them all, and unpacks no events."""

from collections.abc import Iterable
from datetime import date, datetime, time
from functools import reduce
from itertools import accumulate
from operator import and_
from zoneinfo import ZoneInfo

from django.db.models import Case, Count, FloatField, Q, When
from django.db.models.functions import Cast
from django.db.models.lookups import GreaterThanOrEqual, In, IsNull, LessThanOrEqual, Regex

from mining.engines.logs.cohorts import Condition, Definition, Step
from mining.engines.logs.editing import relabelled
from mining.engines.logs.event_log import DAY, EventLog
from mining.engines.logs.quality import Flaw
from mining.models.datasets import Version
from mining.services.logs.storage import attribute_text, load_traces, with_flaw

NUMBER = r"^[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?$"
MOST_VALUES = 500


def members(version: Version, definition: Definition) -> Q:
    return reduce(and_, _filters(version, definition), Q())


def counts(version: Version, definition: Definition) -> list[int]:
    """The cases in all, and those left after each step."""
    filters = _filters(version, definition)
    if not filters:
        return [version.case_count]
    # Each case is tested once, up to the first step that it fails.
    failed = Case(*(When(~wanted, then=place) for place, wanted in enumerate(filters)), default=len(filters))
    dropped = dict(version.traces.values_list(failed).annotate(Count("pk")))
    return list(
        accumulate((-dropped.get(place, 0) for place in range(len(filters))), initial=version.case_count)
    )


def load_cohort(version: Version, definition: Definition) -> EventLog:
    """Under pseudonyms, and with every attribute, shared or not."""
    traces = version.traces.filter(members(version, definition))
    return relabelled(load_traces(version.vocabulary, traces), definition.new_names, definition.ignored)


def values_of(version: Version, attribute: str) -> list[str]:
    """The commonest first."""
    texts = version.traces.annotate(text=attribute_text(attribute)).exclude(text=None).values("text")
    return [row["text"] for row in texts.annotate(cases=Count("pk")).order_by("-cases", "text")[:MOST_VALUES]]


def _filters(version: Version, definition: Definition) -> list[Q]:
    vocabulary = version.vocabulary
    code_of = {name: code for code, name in enumerate(vocabulary.activities)}

    def codes(names: Iterable[str]) -> list[int]:
        return [code_of.get(name, -1) for name in names]

    def wanted(step: Step) -> Q:
        match step:
            case ("period", (first, last)):
                return _period(first, last, ZoneInfo(vocabulary.timezone))
            case ("attribute", condition):
                return _attribute(condition)
            case ("has_any", names):
                return Q(activities__overlap=codes(names))
            case ("lacks", names):
                return ~Q(activities__overlap=codes(names))
            case ("starts_with", names):
                return Q(first_activities__overlap=codes(names))
            case ("ends_with", names):
                return Q(last_activities__overlap=codes(names))
            case ("stay", (least, most)):
                bounds = {"stay__gte": least, "stay__lte": most}
                return Q(**{key: round(days * DAY) for key, days in bounds.items() if days is not None})
            case ("complete_only", _):
                return ~with_flaw(Flaw.UNFINISHED)
            case ("sound_only", _):
                return ~with_flaw(Flaw.PLACEHOLDERS | Flaw.REVERSED | Flaw.UNREADABLE)
            case _:
                return ~Q(activities__contained_by=codes(step.value))

    return [wanted(step) for step in definition.steps]


def _period(first: date | None, last: date | None, zone: ZoneInfo) -> Q:
    bounds = {"started_at__gte": (first, time.min), "started_at__lte": (last, time.max)}
    return Q(**{key: datetime.combine(day, clock, zone) for key, (day, clock) in bounds.items() if day})


def _attribute(condition: Condition) -> Q:
    """Never null, so that its negation holds for a case without the attribute."""
    text = attribute_text(condition.name)
    wanted = Q(IsNull(text, False))
    if condition.values:
        wanted &= Q(In(text, condition.values))
    number = Case(When(Regex(text, NUMBER), then=Cast(text, FloatField())))
    for bound, lookup in ((condition.least, GreaterThanOrEqual), (condition.most, LessThanOrEqual)):
        if bound is not None:
            wanted &= Q(IsNull(number, False), lookup(number, bound))
    return wanted
