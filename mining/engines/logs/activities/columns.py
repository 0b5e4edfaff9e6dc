"""Makes groups from a column, such as the department, and finds the column that suits best."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from mining.engines.logs.activities import hints
from mining.engines.logs.activities.bundles import bundle_name
from mining.engines.logs.activities.counts import (
    MIN_CASES,
    commonest_values,
    distinct_by_name,
    events_by_name,
)
from mining.engines.logs.activities.drugs import common_drugs
from mining.engines.logs.activities.grouping import Integers, column_of, instants, is_one_of
from mining.engines.logs.activities.settings import MAX_GROUPS, RESOURCE, REST, Group
from mining.engines.logs.event_log import NO_VALUE, STILL_OPEN, EventLog, TextColumn
from mining.engines.logs.free_text import HIDDEN, holds_date
from mining.engines.logs.limits import NAME_LENGTH
from mining.engines.logs.readers.log_builder import SOURCE_TABLE

RECORD_KIND = "kind"  # The same for OMOP and FHIR, though a file's own column may have that name too.
_RECORD_KINDS = re.compile(
    r"(?:Visit|Encounter|Condition|Drug|Medication|Immunization|Procedure|Measurement|Observation|Device|Death"
    r"|Diagnostic|Allergy|Care|Imaging|Service|Specimen|Note)[A-Za-z ]{0,15}"
)
MIN_GROUPS, MAX_VALUES = 3, 200
MIN_EXPLAINED = 0.6
MAX_FAMILY = 12  # A table or a prefix with no more activities, such as the wards, stays as it is.
_WORDS = re.compile(r"[^\W\d_]{4,}")
_PREFIX = re.compile(r".{2,40}?(?::|\s[-–|])\s*(?=\S)")


def column_names(log: EventLog) -> list[str]:
    """List the columns by which events can be grouped."""
    own = [RESOURCE] if log.resource.names and RESOURCE not in log.event_attributes else []
    return own + [name for name in log.event_attributes if name != STILL_OPEN]


def table_column(log: EventLog) -> str:
    """Return the column in which the reader says what kind of record an event is from, or ""."""
    if SOURCE_TABLE in log.event_attributes:
        return SOURCE_TABLE
    kinds = log.event_attributes.get(RECORD_KIND)
    return RECORD_KIND if kinds and all(map(_RECORD_KINDS.fullmatch, kinds.names)) else ""


def best_column(log: EventLog) -> str:
    """Return the column that sorts the activities into a few groups with readable names, if any does."""
    scores = {name: _score(log, name) for name in column_names(log) if name != table_column(log)}
    best = max(scores, key=scores.__getitem__, default="")
    return best if best and scores[best] >= 0.35 else ""


def groups_by_value(log: EventLog, column: str, taken: Collection[str] = ()) -> list[Group]:
    """Make a group for each value that several cases have. A rarer one, or a date, may tell a patient."""
    if (values := column_of(log, column)) is None:
        return []
    cases = distinct_by_name(values, log.case_of_event)
    common = np.argsort(-cases, kind="stable")[: np.count_nonzero(cases >= MIN_CASES)].tolist()
    names = [values.names[code] for code in common if len(values.names[code]) <= NAME_LENGTH]
    free = [name for name in names if name not in taken and name != HIDDEN and not holds_date(name)]
    return [Group(name=name, values=(name,)) for name in free[: MAX_GROUPS // 2]]


def unnamed_groups(log: EventLog, column: str, free: Collection[str]) -> list[Group]:
    """Group activities by their usual value, under names that do not tell the values."""
    cases = dict(zip(log.activity.names, distinct_by_name(log.activity, log.case_of_event), strict=False))
    return [
        Group(name=bundle_name(members[0], len(members)), activities=tuple(members))
        for members in _by_usual_value(log, column, free).values()
        if len(members) > 1 and cases[members[0]] >= MIN_CASES  # The name outlasts a patient's erasure.
    ]


def groups_by_family(log: EventLog, free: Collection[str]) -> tuple[list[Group], bool]:
    """Group the large families: the activities that come from one table, or whose names begin alike.

    Also tell whether some drugs stay steps of their own.
    """
    by_table = _by_usual_value(log, table_column(log), free)
    families = [(table, "", members) for table, members in by_table.items()]
    if not families:
        by_prefix = defaultdict(list)
        for name in _commonest_first(log, free):
            if found := _PREFIX.match(name):
                by_prefix[found[0]].append(name)
        families = [(prefix.rstrip(" :-–|"), prefix, members) for prefix, members in by_prefix.items()]
    days = log.case_of_event * (1 << 24) + log.start_days % (1 << 24)
    cases = dict(zip(log.activity.names, distinct_by_name(log.activity, log.case_of_event), strict=False))
    groups, has_drugs = dict[str, Group](), False
    for name, prefix, members in families:
        if len(members) <= MAX_FAMILY or not name.strip():
            continue
        if _come_in_heaps(log, members, days) or _mostly_tie(log, members):
            drugs = common_drugs(log, name, members)
            groups |= {it.name: it for it in drugs}
            has_drugs |= bool(drugs)
            apart = {member for it in drugs for member in it.activities}
            rest = () if prefix else tuple(it for it in members if it not in apart)
            group = Group(name=name + REST if drugs else name, prefix=prefix, activities=rest)
        elif units := _intensive_care_units(members, cases):
            groups[f"{name}: intensive care"] = Group(name=f"{name}: intensive care", activities=units)
            group = Group(name=name + REST, activities=tuple(it for it in members if it not in units))
        else:  # Each is a step of care in its own right, such as an operation, so the common ones stay.
            common = sum(cases[it] >= 0.05 * log.case_count for it in members[:MAX_FAMILY])
            group = Group(name=name + REST if common else name, activities=tuple(members[common:]))
        groups.setdefault(group.name, group)
    return list(groups.values()), has_drugs


def _intensive_care_units(members: list[str], cases: Mapping[str, int]) -> tuple[str, ...]:
    """Return the members that are named like intensive care, if so many are that the family is of wards."""
    units = tuple(filter(hints.is_intensive_care, members))
    share = sum(cases[it] for it in units) / sum(cases[it] for it in members)
    return units if 2 <= len(units) < len(members) and share >= 0.1 else ()


def _come_in_heaps(log: EventLog, members: list[str], days: Integers) -> bool:
    wanted = set(members)
    own = log.activity.renamed([name if name in wanted else "" for name in log.activity.names])
    return bool(distinct_by_name(own, days).sum() >= 2 * len(np.unique(days[own.codes != NO_VALUE])))


def _mostly_tie(log: EventLog, members: list[str]) -> bool:
    """Tell whether most of their events share a time with another, so that they have no order to show."""
    at_once = np.bincount(instants(log)[is_one_of(log.activity, members)])
    return bool(2 * at_once[at_once > 1].sum() > at_once.sum())


def _commonest_first(log: EventLog, names: Collection[str]) -> list[str]:
    wanted, cases = set(names), distinct_by_name(log.activity, log.case_of_event)
    ranked = (log.activity.names[code] for code in np.argsort(-cases, kind="stable").tolist())
    return [name for name in ranked if name in wanted]


def _by_usual_value(log: EventLog, column: str, free: Collection[str]) -> dict[str, list[str]]:
    members = defaultdict(list)
    if (values := column_of(log, column)) is not None:
        usual = dict(zip(log.activity.names, commonest_values(log.activity, values), strict=True))
        for name in _commonest_first(log, free):
            members[usual[name]].append(name)
    return {value: names for value, names in members.items() if value}


def _score(log: EventLog, name: str) -> float:
    values = column_of(log, name)
    assert values
    counts, filled = events_by_name(values), values.codes != NO_VALUE
    in_use = np.count_nonzero(counts)
    covered = np.count_nonzero(events_by_name(log.activity, filled))
    if not MIN_GROUPS <= in_use <= min(MAX_VALUES, covered / 3):
        return 0
    cases = distinct_by_name(values, log.case_of_event)
    common = np.flatnonzero(cases >= max(MIN_CASES, 0.02 * log.case_count))
    if len(common) < MIN_GROUPS or (explained := _explained(log.activity, values)) < MIN_EXPLAINED:
        return 0
    # "Radiology" says more than "SRTH", "mg" or "Section 5".
    words = {
        " ".join(_WORDS.findall(it))
        for it in (values.names[code] for code in common.tolist())
        if not it.isupper()
    }
    readable = len(words - {""}) / len(common)
    size = min(1, len(common) / 6, 25 / len(common))
    hinted = 1 if name == RESOURCE or hints.hints(hints.CATEGORY, name) else 0.75
    return explained * covered / len(log.activity.names) * (0.4 + 0.6 * readable) * size**0.5 * hinted


def _explained(activity: TextColumn, values: TextColumn) -> float:
    """Return the share of the values' entropy that the activity explains (Theil's U)."""
    filled = values.codes != NO_VALUE
    of, value = activity.codes[filled].astype(np.int64), values.codes[filled]
    whole = entropy(value)
    return (whole + entropy(of) - entropy(of * len(values.names) + value)) / whole


def entropy(codes: np.ndarray) -> float:
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(-(shares * np.log(shares)).sum())
