from django.urls import reverse

from mining.engines.pathways.discovery.inference import PathwayParameters
from mining.engines.words import counted
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.pathways.report import conformance_sections, pathway_sections
from mining.pathways.results.runs import CHECKED_PATHWAY, ConformanceResults, PathwayResults, map_results
from mining.pathways.services import conformance, discovery
from mining.pathways.services.routes import route_of
from mining.studies.services.kinds import Finding, StudyKind

MOST_NAMED = 3


def _route(run: Run, case: Case) -> Finding | None:
    if not (trace := run.version.traces.filter(case=case).first()):
        return None
    route = route_of(map_results(run).map(), trace)
    return _finding(run, case, "the usual pathway", list(map(str, route.deviations)), route.optimal)


def _fit(run: Run, case: Case) -> Finding | None:
    if not (fit := run.fits.filter(trace__case=case).first()):
        return None
    return _finding(run, case, "the pathway", fit.deviations, fit.optimal)


def _finding(run: Run, case: Case, pathway: str, deviations: list[str], optimal: bool) -> Finding:
    places = ("" if optimal else "up to ") + counted(len(deviations), "place")
    text = f"Leaves {pathway} in {places}." if deviations else f"Follows {pathway}."
    return Finding(run, text, _address(run, case), list(dict.fromkeys(deviations))[:MOST_NAMED])


def _address(run: Run, case: Case) -> str:
    return reverse("map:case", args=[run.job.hospital_id, run.pk, case.pseudonym])


PATHWAY = StudyKind(
    name="pathway",
    title="Pathway study",
    question="What pathway do patients really follow?",
    explanation="Draws the steps of care with their patients and waiting times, and compares groups on it.",
    topic="On the pathway",
    dataset_kind=Dataset.Kind.LOG,
    parameters=PathwayParameters,
    compute=discovery.compute,
    results=PathwayResults,
    report=pathway_sections,
    text_columns=("result",),
    finding=_route,
)
CONFORMANCE = StudyKind(
    name="conformance",
    title="Conformance study",
    question="Where does care depart from our pathway?",
    explanation="Checks every case against a pathway that the hospital has published.",
    topic="Against our pathway",
    dataset_kind=Dataset.Kind.LOG,
    parameters=conformance.ConformanceParameters,
    compute=conformance.compute,
    results=ConformanceResults,
    report=conformance_sections,
    text_columns=("result",),
    finding=_fit,
    subject=lambda dataset, parameters: f"Conformance to {parameters.pathway}",
    freeze=conformance.with_pathway_frozen,
    stored_inputs=[CHECKED_PATHWAY],
)
STUDIES = [PATHWAY, CONFORMANCE]
