"""What every page of one case shows of it, with no study's findings."""

from collections.abc import Sequence

from mining.cases.charts import timeline_chart
from mining.cases.services.attributes import Facts, arranged
from mining.cases.services.cases import ShownEvent
from mining.cases.trends import result_trends
from mining.datasets.services.logs.activities import settings_of
from mining.engines import words
from mining.models.datasets import Trace, Version


def chart_context(
    version: Version, trace: Trace, events: Sequence[ShownEvent], attributes: Facts, miss: str = ""
) -> dict[str, object]:
    """Return the context of the timeline, and of events.html, trends.html and facts.html.

    `miss` is the sentence that says how the case missed an indicator, if it was sent for that.
    """
    return {
        "version": version,
        "trace": trace,
        "events": events,
        "timeline": timeline_chart(
            events, _named(miss, version, events), "marks the activities that the miss names"
        ),
        "trends": result_trends(events, settings_of(version).ranges),
        "attributes": attributes,
        "about": arranged(attributes),
    }


def _named(sentence: str, version: Version, events: Sequence[ShownEvent]) -> set[int]:
    """Return the indices of the events whose activity the sentence names."""
    # A short name in lower case may be a word or a unit, and a name that begins the sentence has a capital.
    names = [it for it in version.vocabulary.activities if len(it) > 2 or not it.islower()]
    first = [words.capitalised(it) for it in names if sentence.startswith(words.capitalised(it))]
    named = {words.capitalised(it) for it in words.split_at_names(sentence, names + first)[1::2]}
    return {event.index for event in events if words.capitalised(event.activity) in named}
