"""A cohort's steps as filters on a log's traces. One scan counts them all; only a wait unpacks events."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from functools import reduce
from itertools import accumulate
from operator import and_
from zoneinfo import ZoneInfo

import numpy as np
from django.db.models import BooleanField, Case, Count, FloatField, Func, Q, QuerySet, Value, When
from django.db.models.functions import Cast
from django.db.models.lookups import GreaterThanOrEqual, In, IsNull, LessThanOrEqual, Regex
from numpy.typing import NDArray

from mining.caches import expiring_cache
from mining.datasets.services.logs.columns import load_attribute
from mining.datasets.services.logs.storage import attribute_text, load_log, load_traces, with_flaw
from mining.engines.logs.cohorts import MOST_WAITS, Condition, Definition, Step, Wait
from mining.engines.logs.editing import relabelled
from mining.engines.logs.event_log import DAY, NO_VALUE, EventLog
from mining.engines.logs.free_text import COLUMNS
from mining.engines.logs.quality import Flaw
from mining.engines.logs.waits import first_waits
from mining.models import datasets
from mining.models.datasets import Trace, Version

NUMBER = r"^[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?$"
MOST_VALUES = 500


def as_merged(version: Version, definition: Definition) -> Definition:
    """Under the names that the version has for its activities. Every function here applies this itself."""
    return definition.following(version.source.get("merged", {}))


def members(version: Version, definition: Definition) -> Q:
    return reduce(and_, _filters(version, definition), Q())


def counts(version: Version, definition: Definition, only: datasets.Case | None = None) -> list[int]:
    """The cases in all, and those left after each step."""
    traces = version.traces.filter(case=only) if only else version.traces.all()
    total, filters = traces.count() if only else version.case_count, _filters(version, definition)
    if not filters:
        return [total]
    # Each case is tested once, up to the first step that it fails.
    failed = Case(*(When(~wanted, then=place) for place, wanted in enumerate(filters)), default=len(filters))
    dropped = dict(traces.values_list(failed).annotate(Count("pk")))
    return list(accumulate((-dropped.get(place, 0) for place in range(len(filters))), initial=total))


def load_cohort(version: Version, definition: Definition) -> EventLog:
    """Under pseudonyms, and with every attribute, shared or not."""
    traces = version.traces.filter(members(version, definition))
    definition = as_merged(version, definition)
    return relabelled(load_traces(version.vocabulary, traces), definition.new_names, definition.ignored)


def values_of(version: Version, attribute: str) -> list[str]:
    """The commonest first."""
    column = load_attribute(version, attribute)
    cases = np.bincount(column.codes[column.codes != NO_VALUE])
    return [column.names[code] for code in np.argsort(-cases, kind="stable")[:MOST_VALUES]]


def cases_in(version: Version, definition: Definition) -> QuerySet[Trace, int]:
    """Their keys, which also find them in other versions."""
    return version.traces.filter(members(version, definition)).values_list("case", flat=True)


def near_misses(version: Version, definition: Definition) -> QuerySet[Trace, int]:
    """The cases that only the last step drops. Those treated in time, for a cohort of those treated late."""
    *earlier, last = _filters(version, definition) or [Q(pk__isnull=False)]
    return version.traces.filter(*earlier, ~last).values_list("case", flat=True)


def usual_waits(version: Version, definition: Definition) -> Iterator[tuple[Wait, list[float]]]:
    """Each with its quartiles in the whole log, to choose a limit by."""
    for wait in definition.waits:
        if not np.isnan(waits := waits_of(version, wait)).all():
            yield wait, np.nanquantile(waits, [0.25, 0.5, 0.75]).tolist()


def waits_of(version: Version, wait: Wait) -> NDArray[np.float64]:
    """Each case's, by position, as `first_waits` gives them."""
    return _waits_as_named(version, as_merged(version, Definition(waits=(wait,))).waits[0])


def _waits_as_named(version: Version, wait: Wait) -> NDArray[np.float64]:
    if not {wait.after, wait.activity} <= set(version.vocabulary.activities):  # As while a name is typed.
        return np.full(version.case_count, np.nan)
    return _waits(version, version.content_hash, wait.after, wait.activity)


@expiring_cache(maxsize=2 * MOST_WAITS)
def _waits(version: Version, content_hash: str, after: str, activity: str) -> NDArray[np.float64]:
    """Kept, since a form asks again at each keystroke. Erasure changes a version, and with it the hash."""
    return first_waits(load_log(version, with_text=COLUMNS), after, activity)


def _filters(version: Version, definition: Definition) -> list[Q]:
    vocabulary = version.vocabulary
    code_of = {name: code for code, name in enumerate(vocabulary.activities)}

    def codes(names: Iterable[str]) -> list[int]:
        return [code_of.get(name, -1) for name in names]

    def wanted(step: Step) -> Q:
        match step:
            case ("period", (first, last)):
                return _period(first, last, version.dataset.hospital.zone)  # As every page shows times.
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
            case ("followed", wait):
                return _at_positions(~np.isnan(_waits_as_named(version, wait)))
            case ("wait", wait):
                return _at_positions(_is_met(wait, _waits_as_named(version, wait)))
            case ("complete_only", _):
                return ~with_flaw(Flaw.UNFINISHED)
            case ("sound_only", _):
                return ~with_flaw(Flaw.PLACEHOLDERS | Flaw.REVERSED | Flaw.UNREADABLE)
            case _:
                return ~Q(activities__contained_by=codes(step.value))

    return [wanted(step) for step in as_merged(version, definition).steps]


def _is_met(wait: Wait, waits: NDArray[np.float64]) -> NDArray[np.bool_]:
    """With no bound, `or_never` asks for just the cases in which nothing followed."""
    over, within = wait.bounds
    is_met = np.full(len(waits), over is not None or within is not None)
    if over is not None:
        is_met &= waits > over
    if within is not None:
        is_met &= waits <= within
    return is_met | (np.isnan(waits) & wait.or_never)


def _at_positions(chosen: NDArray[np.bool_]) -> Q:
    """As one array, since Django is slow to spell out an IN of many values."""
    array = Value(f"{{{','.join(map(str, np.flatnonzero(chosen).tolist()))}}}")
    template = "(%(expressions)s::integer[]))"
    return Q(Func("position", array, template=template, arg_joiner=" = ANY(", output_field=BooleanField()))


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
