"""What every page of one case shows of it, with no study's findings."""

from collections.abc import Sequence

from mining.cases.charts import timeline_chart
from mining.cases.services.attributes import Facts, arranged
from mining.cases.services.cases import ShownEvent
from mining.cases.trends import result_trends
from mining.datasets.services.logs.activities import settings_of
from mining.models.datasets import Trace, Version


def chart_context(
    version: Version, trace: Trace, events: Sequence[ShownEvent], attributes: Facts
) -> dict[str, object]:
    """Return the context of the timeline, and of events.html, trends.html and facts.html."""
    return {
        "version": version,
        "trace": trace,
        "events": events,
        "timeline": timeline_chart(events),
        "trends": result_trends(events, settings_of(version).ranges),
        "attributes": attributes,
        "about": arranged(attributes),
    }
