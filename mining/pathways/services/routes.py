"""One patient's way through a map."""

from dataclasses import dataclass

from mining.datasets.services.logs.positions import position_of
from mining.datasets.services.logs.storage import events_of, withhold_from_log
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.deviations import Occurrence, deviations
from mining.engines.pathways.conformance.usage import Usage
from mining.models.datasets import Trace
from mining.pathways.results.maps import Map
from mining.pathways.results.runs import map_results


@dataclass(frozen=True)
class Route:
    """A patient's events, aligned with a map."""

    events: list[Event]
    usage: Usage
    deviations: list[Occurrence]
    optimal: bool

    @property
    def in_care(self) -> bool:
        return bool(self.usage.alignments.in_care[0])


def route_of(shown: Map, trace: Trace) -> Route:
    """Align a case as the run did, so that its deviations quote only the free text that the run was given."""
    run, vocabulary = shown.run, shown.run.version.vocabulary
    events, results = events_of(trace, vocabulary), map_results(run)
    log = withhold_from_log(EventLog.of({"": events}, vocabulary.timezone), vocabulary, run.free_text)
    alignments = align(shown.pathway, log, effort=results.effort)
    alignments = alignments.so_far(results.in_care()[[position_of(run.version, trace)]])
    return Route(events, Usage(alignments), deviations(alignments).get(0, []), bool(alignments.optimal[0]))
