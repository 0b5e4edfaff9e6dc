"""The indicators that a log is offered: its pathways' time limits, and a few from its content."""

from collections.abc import Collection
from functools import lru_cache

from django.db import transaction
from django.db.models import QuerySet

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.datasets.services import datasets
from mining.datasets.services.logs.activities import settings_of, step_names
from mining.datasets.services.logs.columns import VersionCases
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.pathway_limits import depends_on_a_result, measure_of
from mining.engines.indicators.suggestions import Suggestion, suggest
from mining.engines.parameters import InvalidParameter
from mining.engines.pathways.document import from_document
from mining.engines.words import quoted
from mining.indicators.services import indicators
from mining.indicators.services.measuring import as_merged, definition_of
from mining.models.datasets import Dataset, Version
from mining.models.indicators import SavedIndicator
from mining.models.pathways import PathwayVersion

MAX_VERSIONS = 200  # Of pathways, that are searched for a limit.
MAX_RECORDED = 50


def suggested(log: Dataset, member: Member | None = None) -> list[Suggestion]:
    """Return what the log is offered. With a member, leave out those that they see there already."""
    latest = _versions(log).order_by("pathway", "-number").distinct("pathway")
    content = _from_content(log.version.pk, log.version.content_hash, log.version.created_at)
    kept = indicators.indicators_of(member, log) if member else []
    names, measures, found = {it.name for it in kept}, [definition_of(it).measure for it in kept], []
    for it in [*(it for it, is_for_all in _from_limits(log, latest) if is_for_all), *content]:
        if it.name not in names and it.definition.measure not in measures:
            names.add(it.name)
            found.append(it)
    return found


@transaction.atomic
def accept(*, actor: Member, log: Dataset, names: Collection[str]) -> list[SavedIndicator]:
    """Make the suggested indicators of these names. One that was made meanwhile is not made again."""
    return [_made(actor, log, it) for it in suggested(log, actor) if it.name in names]


def from_limit(*, actor: Member, limit: str, log: Dataset | None = None) -> SavedIndicator:
    """Return the indicator of a pathway's limit, given in words, in a log or the newest with its steps."""
    for each in [log] if log else datasets.datasets_of(actor).filter(kind=Dataset.Kind.LOG):
        for it, is_for_all in _from_limits(each, _versions(each).order_by("-pk")):
            if it.name == limit[: indicators.MAX_NAME]:
                if not is_for_all:
                    raise Refusal(
                        f"A result can rule out the step of {quoted(limit)}, and an indicator would count "
                        "that as a miss. Make a new indicator of only the patients who need the step."
                    )
                kept = indicators.indicators_of(actor, each)
                same = (own for own in kept if definition_of(own).measure == it.definition.measure)
                return next(same, None) or _made(actor, each, it)
    raise Refusal(
        f"{'The log lacks the' if log else 'No log has the'} times of both steps of {quoted(limit)}."
    )


def _made(actor: Member, log: Dataset, it: Suggestion) -> SavedIndicator:
    taken = {own.name for own in indicators.indicators_of(actor, log)}
    name = it.name if it.name not in taken else f"{it.name[: indicators.MAX_NAME - 10]} (pathway)"
    return indicators.save(
        actor=actor, indicator=SavedIndicator(dataset=log), name=name, definition=it.definition
    )


def _versions(log: Dataset) -> QuerySet[PathwayVersion]:
    return PathwayVersion.objects.filter(pathway__hospital=log.hospital_id).select_related("pathway")


def _from_limits(log: Dataset, versions: QuerySet[PathwayVersion]) -> list[tuple[Suggestion, bool]]:
    """Return each limit that the log can measure, and whether it holds whatever a patient's results."""
    known, found = {*log.version.vocabulary.activities, *step_names(log.version)}, []
    for version in versions[: MAX_VERSIONS * log.version.has_times]:
        pathway = from_document(version.document)
        for limit in pathway.limits:
            measure = measure_of(pathway, limit)
            try:
                definition = as_merged(log, Indicator.checked({"measure": measure}))
            except InvalidParameter:  # A limit of centuries.
                continue
            if definition.named_activities <= known:
                reason = f"A time limit of the pathway {quoted(version.pathway.name)}."
                offer = Suggestion(str(limit)[: indicators.MAX_NAME], definition, reason)
                found.append((offer, not depends_on_a_result(pathway, limit)))
    return found


@lru_cache(maxsize=64)
def _from_content(version_id: int, *state: object) -> list[Suggestion]:
    version = Version.objects.get(pk=version_id)
    # As recorded, so that a test is not lost in its panel. Many activities are told apart only as grouped.
    recorded = sorted(version.summary["activities"], key=lambda it: -it[1])
    steps = [it[0] for it in recorded] if len(recorded) <= MAX_RECORDED else step_names(version)
    found = suggest(VersionCases(version), steps, settings_of(version))
    return [it._replace(name=it.name[: indicators.MAX_NAME]) for it in found]
