"""What is worked out from a version's traces: its summary, vocabulary and columns.

Each grows with the log, so it is stored only while it is of use, and worked out again if it is needed.
"""

from dataclasses import asdict

import numpy as np
import polars as pl
from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef, Q, QuerySet

from mining.datasets.services import saved_recipes
from mining.datasets.services.logs import activities
from mining.datasets.services.logs.columns import store_columns
from mining.datasets.services.logs.hashes import cohort_hash, content_hash
from mining.datasets.services.logs.trace_reading import StoredLog, history_of, read_traces
from mining.engines.criteria.cases import Integers, LogCases, start_days
from mining.engines.logs import free_text
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.logs.quality import Pairs
from mining.engines.logs.summary import distinct_activities, summarise
from mining.models.bulk import vacuum_on_commit
from mining.models.datasets import Column, Dataset, Version, Vocabulary

# Besides the current version, the newest that runs use keep their columns too.
EARLIER_WITH_COLUMNS = 2
_CONTENT = {"vocabulary", "ClaimsFile_versions+"}


def store_description(version: Version, stored: StoredLog) -> None:
    """Store the summary, the vocabulary and the columns of a version that has this content."""
    present, flaws = _describe(version, stored)
    version.save(update_fields=["summary", "content_hash"])
    version.vocabulary.save(force_insert=True)
    store_columns(version.vocabulary, stored, present, flaws)


def described(version: Version) -> Version:
    """Return the version with its summary and vocabulary, even if it is archived. Nothing is stored."""
    if version.history_id and not hasattr(version, "vocabulary"):
        _describe(version, _read(version))
    return version


@transaction.atomic
def reopen(version: Version) -> EventLog | None:
    """Take a version out of the archive. If it was there, return its log."""
    if not version.history_id:
        return None
    if version.parent:
        reopen(version.parent)
    # The lock keeps `tidy` and erasures off it.
    version.refresh_from_db(from_queryset=Version.objects.select_for_update(no_key=True))
    if Vocabulary.objects.filter(version=version).exists():
        return None
    stored = _read(version)
    if not version.content_hash:
        version.content_hash = (
            cohort_hash(stored.log, _free_text_of_cohort(stored.log, version.parent_id))
            if version.parent_id
            else content_hash(stored.identified)
        )
    store_description(version, stored)
    return stored.log


def put_away(versions: QuerySet[Version]) -> None:
    """Archive these versions of a log."""
    keys = list(versions.filter(vocabulary__isnull=False).values_list("pk", flat=True))
    Vocabulary.objects.filter(pk__in=keys).only("pk").delete()
    Version.objects.filter(pk__in=keys).update(summary={})


def tidy(log: Dataset) -> None:
    """Archive the log's versions that nothing uses, and drop the columns of all but a few of the others."""
    own = log.versions.filter(parent=None, history__isnull=False).exclude(pk=log.version.pk).order_by("-pk")
    opened = own.filter(pk__in=Vocabulary.objects.values("pk"))
    free = list(opened.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
    idle = list(unused(own.filter(pk__in=free)).values_list("pk", flat=True))
    # The newest stays open, for the requests that began while it was current.
    put_away(own.filter(pk__in=idle[1:]))
    recent = [key for key in free if key not in idle][:EARLIER_WITH_COLUMNS]
    others = [key for key in free if key not in recent]
    of_others = log.versions.filter(Q(pk__in=others) | Q(parent__in=others))
    Column.objects.filter(vocabulary__version__in=of_others).delete()
    vacuum_on_commit(Column)


def unused(versions: QuerySet[Version]) -> QuerySet[Version]:
    """Keep those of the versions that nothing refers to."""
    for relation in Version._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and relation.name not in _CONTENT:
            users = relation.related_model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            versions = versions.exclude(Exists(users))
    return versions


def _read(version: Version) -> StoredLog:
    return read_traces(history_of(version), version.traces, **version.layout)


def _describe(version: Version, stored: StoredLog) -> tuple[Pairs, Integers]:
    """Give the version its summary and vocabulary. Return each case's activities, and its flaws."""
    log, present = stored.log, distinct_activities(stored.log)
    quality = stored.quality(present)
    version.summary = asdict(summarise(log, present[1])) | {
        "quality": quality.findings,
        "has_times": log.has_times,
        "has_dates_alone": log.has_dates_alone,
        "months": _cases_per_month(log, version.dataset.hospital.timezone),  # As cohorts count.
        **activities.figures(version, log),
    }
    if patients := saved_recipes.patients_of(version, log.case_attributes):
        known = patients.codes[patients.codes != NO_VALUE]
        version.summary["patients"] = len(np.unique(known)) + log.case_count - len(known)
    version.vocabulary = Vocabulary(
        activities=list(log.activity.names),
        results=list(log.result.names),
        resources=list(log.resource.names),
        free_text=_free_text_of_cohort(log, version.parent_id)
        if version.parent_id
        else free_text.find_free_text(stored.identified, patients=patients),
        **version.layout,
    )
    return present, quality.flaws


def _free_text_of_cohort(log: EventLog, parent: int) -> dict[str, list[str]]:
    """Go by the whole log, so that a code does not become free text in a small cohort."""
    of_parent = Vocabulary.objects.values_list("free_text", flat=True).get(version=parent)
    return {
        column: free_text.codes_among(codes, getattr(log, column).names)
        for column, codes in of_parent.items()
    }


def _cases_per_month(log: EventLog, timezone: str) -> list[tuple[str, int]]:
    if not log.has_times:
        return []
    days = pl.Series(start_days(LogCases(log, timezone))).cast(pl.Date)
    return [
        (f"{first.year:04}-{first.month:02}", cases)
        for first, cases in sorted(days.dt.truncate("1mo").value_counts().rows())
    ]
