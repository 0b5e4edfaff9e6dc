"""How a study's pathway was inferred, and how well it recovers one of the hospital's own."""

from math import ceil
from typing import NamedTuple

from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import load_traces
from mining.engines.pathways.document import from_document
from mining.engines.pathways.scores import Comparison, compared
from mining.engines.pathways.walkthrough import Route, Stage, common_routes, stages_of
from mining.engines.stats.disclosure import Disclosure
from mining.models.pathways import PathwayVersion
from mining.models.studies import Run
from mining.pathways.results.maps import Map

MAX_SAMPLED_CASES, MAX_SAMPLED_EVENTS = 2000, 40_000
DEFAULT_ROUTES, MAX_ROUTES = 7, 10
MIN_PATIENTS = Disclosure.limit + 1


class Walkthrough(NamedTuple):
    routes: list[Route]
    stages: list[Stage]


def score_of(shown: Map, version: PathwayVersion, *, with_guards: bool = True) -> Comparison:
    return compared(shown.pathway, from_document(version.document), with_guards=with_guards)


def walkthrough(run: Run, routes: int = DEFAULT_ROUTES) -> Walkthrough:
    """Run the stages on an even sample of the run's cases. Only activities' names come out of it."""
    version = run.version
    stride = ceil(max(version.case_count / MAX_SAMPLED_CASES, version.event_count / MAX_SAMPLED_EVENTS))
    sample = traces_at(version, slice(None, None, stride))
    chosen = common_routes(load_traces(version.vocabulary, sample), routes, MIN_PATIENTS)
    return Walkthrough(chosen, stages_of(chosen, run.parameters.get("merging", "strict")) if chosen else [])
