"""The pathway study and the conformance study."""

from collections import Counter

from django.urls import reverse

from mining.engines.words import counted
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.pathways.report.sections import conformance_sections, pathway_sections
from mining.pathways.results.runs import ConformanceResults, PathwayResults
from mining.pathways.services import conformance, discovery
from mining.pathways.services.routes import route_of
from mining.studies import menu
from mining.studies.services.kinds import CaseFinding, StudyKind

MAX_NAMED = 3


def _finding(run: Run, case: Case, pathway: str, deviations: list[str], optimal: bool) -> CaseFinding:
    places = ("" if optimal else "up to ") + counted(len(deviations), "place")
    text = f"Departs from {pathway} in {places}." if deviations else f"Follows {pathway}."
    url = reverse("map:case", args=[run.job.hospital_id, run.pk, case.pseudonym])
    named = Counter(deviations).most_common(MAX_NAMED)
    points = [name + f" ({times} times)" * (times > 1) for name, times in named]
    if more := len(deviations) - sum(times for _, times in named):
        points.append(f"And {more:,} more")
    return CaseFinding(run, text, url, points)


class PathwayKind(StudyKind[discovery.PathwayStudy]):
    name = "pathway"
    title = "Pathway study"
    question = "What pathway do patients really follow?"
    explanation = "Draws the steps of care with their patients and waiting times, and compares groups on it."
    topic = "On the pathway"
    menu_item = menu.PATHWAYS
    parameters = discovery.PathwayStudy
    results = PathwayResults
    text_columns = ("result",)
    is_standard = draws_map = True
    form = "mining.pathways.forms.studies.PathwayForm"
    base_template = "pathway/base.html"
    routes = "mining.pathways.urls.PATHWAY_ROUTES"

    compute = staticmethod(discovery.compute)
    report = staticmethod(pathway_sections)

    def named_activities(self, dataset: Dataset, parameters: discovery.PathwayStudy) -> list[str]:
        return [name for names in parameters.named.values() for name in names]

    def finding(self, run: Run, case: Case) -> CaseFinding | None:
        if not (trace := run.version.traces.filter(case=case).first()):
            return None
        route = route_of(PathwayResults(run).map(), trace)
        return _finding(run, case, "the usual pathway", list(map(str, route.deviations)), route.optimal)


class ConformanceKind(StudyKind[conformance.ConformanceParameters]):
    name = "conformance"
    title = "Conformance study"
    question = "Where does care depart from our pathway?"
    explanation = "Checks every case against a pathway that the hospital has published."
    topic = "Against our pathway"
    menu_item = menu.PATHWAYS
    parameters = conformance.ConformanceParameters
    results = ConformanceResults
    draws_map = True
    text_columns = ("result",)
    form = "mining.pathways.forms.studies.ConformanceForm"
    base_template = "conformance/base.html"
    routes = "mining.pathways.urls.CONFORMANCE_ROUTES"

    compute = staticmethod(conformance.compute)
    report = staticmethod(conformance_sections)
    freeze = staticmethod(conformance.with_pathway_frozen)
    named_activities = staticmethod(conformance.activities_of)

    def finding(self, run: Run, case: Case) -> CaseFinding | None:
        fit = run.fits.filter(trace__case=case).first()
        return _finding(run, case, "the pathway", fit.deviations, fit.optimal) if fit else None

    def subject(self, dataset: Dataset, parameters: conformance.ConformanceParameters) -> str:
        return f"Conformance to {parameters.pathway}"


PATHWAY, CONFORMANCE = PathwayKind(), ConformanceKind()
STUDIES = [PATHWAY, CONFORMANCE]
