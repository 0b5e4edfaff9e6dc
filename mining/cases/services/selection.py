"""Selects a cohort's cases from a log's version."""

from django.db.models import Q, QuerySet

from mining.cases.services import criteria
from mining.datasets.services.logs.storage import load_traces
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.editing import relabelled
from mining.engines.logs.event_log import EventLog
from mining.models.datasets import Trace, Version


def as_merged(version: Version, definition: Definition) -> Definition:
    """Return the definition under the names that the version has for its activities."""
    return definition.following(version.source.get("merged", {}))


def members(version: Version, definition: Definition) -> Q:
    """Return a filter for the version's traces that are in the cohort."""
    steps = definition.steps
    return criteria.at_positions(criteria.evaluate(version, steps)) if steps else Q()


def load_cohort(version: Version, definition: Definition) -> EventLog:
    """Load the cohort's log under pseudonyms, with every attribute, shared or not."""
    traces = version.traces.filter(members(version, definition))
    definition = as_merged(version, definition)
    return relabelled(load_traces(version.vocabulary, traces), definition.new_names, definition.ignored)


def cases_in(version: Version, definition: Definition) -> QuerySet[Trace, int]:
    """Return the keys of the cohort's cases, which also find them in other versions."""
    return version.traces.filter(members(version, definition)).values_list("case", flat=True)
