from django.urls import reverse

from mining.engines.pathways.inference import PathwayParameters
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.services.declarations import Finding, StudyKind
from mining.services.pathways import conformance, discovery

MOST_NAMED = 3


def _route(run: Run, case: Case) -> Finding | None:
    if not run.version.traces.filter(case=case).exists():
        return None
    return Finding(run.study, "See this patient’s route on the pathway.", _address(run, case))


def _fit(run: Run, case: Case) -> Finding | None:
    if not (fit := run.fits.filter(trace__case=case).first()):
        return None
    more = f"; and {len(fit.deviations) - MOST_NAMED:,} more" if len(fit.deviations) > MOST_NAMED else ""
    text = "; ".join(fit.deviations[:MOST_NAMED]) or "Followed the pathway"
    return Finding(run.study, f"{text}{more}.", _address(run, case))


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
    finding=_fit,
)
STUDIES = [PATHWAY, CONFORMANCE]
