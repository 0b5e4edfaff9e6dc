"""What a log's version records of its cases, from which the drivers of an outcome are sought."""

from mining.engines.criteria.base import Visibility
from mining.engines.indicators.factors import Known
from mining.engines.stats.disclosure import Disclosure
from mining.models.datasets import Version


def known_in(version: Version, visibility: Visibility, disclosure: Disclosure | None = None) -> Known:
    """With a `disclosure`, no activity or value is named that only a few cases have."""
    fewest, vocabulary = disclosure.limit + 1 if disclosure else 0, version.vocabulary
    activities = [name for name, cases, _ in version.summary["activities"] if cases >= fewest]
    fewest_named = max(fewest, Known.fewest_named)
    return Known(activities, vocabulary.attributes, vocabulary.event_attributes, visibility, fewest_named)
