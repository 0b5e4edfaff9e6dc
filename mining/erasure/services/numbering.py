"""Tells from their dates whether the cases of a log that names no patient are the stays of another log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, QuerySet

from mining.engines.logs.event_log import Precision
from mining.models.datasets import Case, Trace

MARGIN = timedelta(days=7)  # Tests before an admission, and results after it, are still of that stay.


class Numbering(NamedTuple):
    """What the dates say. A log whose dates fit either reading, or that has none, is in neither part."""

    patient_of: dict[int, str]  # For each case that is a stay of another log, by its key.
    unrelated: set[int]  # The logs whose numbers are not those of any log's stays.


class _Span(NamedTuple):
    case: int
    dataset: int
    identifier: str
    start: datetime
    end: datetime

    def holds(self, other: "_Span") -> bool:
        return self.start - MARGIN <= other.start <= self.end + MARGIN


def compare_numbers(
    stays: QuerySet[Case], others: QuerySet[Case], patient_of: Mapping[int, str]
) -> Numbering:
    """Compare the cases of other logs with the stays that have their identifiers.

    Two logs share their numbers if most such cases begin during that stay, and fewer during a stay of the
    patient with that number.
    """
    namesakes = list(_spans(others.filter(pseudonym__in=stays.values("pseudonym"))))
    by_identifier, by_patient = defaultdict(list), defaultdict(list)
    for stay in _spans(stays) if namesakes else ():
        if stay.case in patient_of:
            by_identifier[stay.identifier].append(stay)
            by_patient[patient_of[stay.case]].append(stay)
    pairs = defaultdict(list)
    for case in namesakes:
        for stay in by_identifier[case.identifier]:
            pairs[case.dataset, stay.dataset].append((case, stay))
    linked, may_be_stays = dict[int, str](), set()
    for (dataset, _), own in pairs.items():
        as_stays = sum(stay.holds(case) for case, stay in own)
        as_patients = sum(any(it.holds(case) for it in by_patient[case.identifier]) for case, _ in own)
        if as_stays >= max(len(own) / 2, as_patients):
            may_be_stays.add(dataset)
            if as_stays > as_patients:
                linked |= {case.case: patient_of[stay.case] for case, stay in own}
    return Numbering(linked, {dataset for dataset, _ in pairs} - may_be_stays)


def _spans(cases: QuerySet[Case]) -> Iterator[_Span]:
    """Yield the latest trace of each case that has times."""
    traces = Trace.objects.alias(untimed=F("precision").bitand(Precision.NO_TIME.value))
    latest = traces.filter(case__in=cases, untimed=0).order_by("case", "-pk").distinct("case")
    rows = latest.values_list("case", "case__dataset", "case__identifier", "started_at", "stay")
    for case, dataset, identifier, start, stay in rows:
        yield _Span(case, dataset, identifier, start, start + timedelta(microseconds=stay))
