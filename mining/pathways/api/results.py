"""The results of pathway and conformance runs, beyond those in a run's summary."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download
from careweb.paging import Counted, LazyRows
from mining.cases.api.cases import CaseName, CriteriaIn
from mining.datasets.lookups import trace_or_404
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.drawing.heat import MEASURES
from mining.pathways.api.library import ANY_FILE, DraftOut, PathwayFormat
from mining.pathways.lookups import KINDS, part_or_404
from mining.pathways.results.maps import Map
from mining.pathways.results.runs import map_results
from mining.pathways.services import conformance, groups, library
from mining.pathways.services.conformance import fits
from mining.pathways.services.differences import differences
from mining.pathways.services.routes import route_of
from mining.studies.lookups import results_or_404
from mining.web.api.resource import Resource, operation

MICROSECONDS = "Times are in microseconds."


class DetailQuery(s.Serializer):
    detail = s.IntegerField(
        min_value=1, max_value=FULL_DETAIL, required=False, help_text="One of the summary's levels, or 7."
    )


class MapFileQuery(DetailQuery, PathwayFormat):
    heat = s.ChoiceField(list(MEASURES), default="patients")


class MapTimes(s.Serializer):
    in_days = s.BooleanField(default=False, help_text="Whether these are whole days between dates.")
    quantiles = s.ListField(child=s.FloatField(), help_text=f"At 25, 50, 75 and 90%. {MICROSECONDS}")


class MapPart(s.Serializer):
    name, title = s.CharField(), s.CharField()
    patients = s.IntegerField()
    instances = s.IntegerField(required=False)
    elapsed = MapTimes(required=False, help_text="From the case's first event to its first at this step.")
    waits = MapTimes(required=False, help_text="Since the step before ended, for those who came by an arrow.")
    durations = MapTimes(required=False)
    ending = s.IntegerField(required=False, help_text="Of an arrow to the end: those with no later event.")


class MapPatient(s.Serializer):
    case = CaseName()
    pseudonym = s.CharField(source="case.pseudonym")


class MapRoute(MapPatient):
    steps = s.ListField(
        child=s.CharField(allow_null=True), help_text="The part of each event; null if extra."
    )
    deviations = s.ListField(child=s.CharField())
    optimal = s.BooleanField(help_text="False if the search reached its limit.")


class GroupsIn(DetailQuery, CriteriaIn):
    by = s.CharField(
        help_text="cohort:ID, flagged:RUN, clusters:RUN, deviation:N, attribute:NAME, period:half, or "
        "criteria for the patients who meet `criteria`."
    )
    first = s.CharField(required=False, help_text="By default, the first group.")
    second = s.CharField(
        required=False,
        allow_blank=True,
        help_text="If empty, all other patients. That is the default, unless `criteria` (or a cohort's) end "
        "with a time between events, or `by` is lateness: then it is those who fail only on the time.",
    )


class GroupDifference(s.Serializer):
    part = s.CharField(
        help_text="A step or arrow; whole, for the stay; activity-N, for having it at all; or limit-N."
    )
    title, measure = s.CharField(), s.CharField()
    first, second = (s.FloatField(help_text=f"A share or a median. {MICROSECONDS}") for _ in range(2))
    p, p_adjusted = s.FloatField(), s.FloatField()
    significant = s.BooleanField()
    by_definition = s.BooleanField(help_text="The groups were chosen by this, so it is no finding.")


class GroupsOut(s.Serializer):
    groups = s.ListField(child=s.CharField(), help_text="All that there are to choose from.")
    first = s.CharField()
    second = s.CharField(help_text="Empty for all other patients.")
    differences = GroupDifference(many=True)


class FitQuery(s.Serializer):
    show = s.RegexField(
        r"^(all|deviating|none|[0-9]{1,4})$",
        default="all",
        help_text="all, deviating, none, or a deviation's place in the summary.",
    )


class FitOut(s.Serializer):
    case = CaseName(source="trace.case")
    pseudonym = s.CharField(source="trace.case.pseudonym")
    cost = s.IntegerField(help_text="0 if the case fits.")
    fitness, optimal = s.FloatField(), s.BooleanField()
    deviations = s.ListField(child=s.CharField())


def map_at(member: Member, run: int, detail: int | None) -> Map:
    shown = map_results(results_or_404(member, run, *KINDS)).map(detail)
    if detail not in (None, shown.detail):
        raise s.ValidationError({"detail": "The run has no such level. Its summary lists them."})
    return shown


class MapFile(Resource):
    @operation(Permission.SEE_RESULTS, "A run's pathway, as a file", query=MapFileQuery, gives=ANY_FILE)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> HttpResponse:
        shown, extension = map_at(member, id, query.get("detail")), query["ending"]
        return download(shown.exported(extension, query["heat"]), str(shown.run), extension, ANY_FILE)


class Parts(Resource):
    @operation(
        Permission.SEE_RESULTS,
        "A run's steps, arrows and variants",
        query=DetailQuery,
        gives=MapPart,
        paged=True,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> list[dict[str, Any]]:
        shown = map_at(member, id, query.get("detail"))
        parts = shown.parts | shown.variants | shown.detours
        return [{"name": name, **figures} for name, figures in parts.items()]


class PatientsOfPart(Resource):
    @operation(
        Permission.SEE_RESULTS, "The patients of one part", query=DetailQuery, gives=MapPatient, paged=True
    )
    def get(self, member: Member, id: int, name: str, query: dict[str, Any]) -> LazyRows:
        shown = map_at(member, id, query.get("detail"))
        return LazyRows(part_or_404(shown, name)[1], shown.traces)


class RouteOfCase(Resource):
    @operation(Permission.SEE_RESULTS, "A patient's route", query=DetailQuery, gives=MapRoute)
    def get(self, member: Member, id: int, pseudonym: str, query: dict[str, Any]) -> dict[str, object]:
        shown = map_at(member, id, query.get("detail"))
        route = route_of(shown, trace := trace_or_404(shown.run.version, pseudonym))
        steps = [f"step-{node}" if node >= 0 else None for node in route.usage.alignments.node_of_event]
        return {"case": trace.case, "steps": steps, "deviations": route.deviations, "optimal": route.optimal}


class GroupComparison(Resource):
    @operation(Permission.SEE_RESULTS, "Compare two groups on a pathway", takes=GroupsIn, gives=GroupsOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> dict[str, object]:
        shown = map_at(member, id, body.get("detail"))
        offered = [basis.key for basis in groups.bases(member, shown.run, body["by"])]
        if body["by"] not in offered:
            raise s.ValidationError({"by": f"Choose one of: {', '.join(offered)}."})
        if (body["by"] == groups.BY_CRITERIA) != bool(body["criteria"]):
            raise s.ValidationError({"criteria": "Give criteria if, and only if, `by` is criteria."})
        division = groups.divide(member, shown.run, body["by"], body["criteria"])
        names = list(division.groups)
        first = body.get("first", next(iter(names), ""))
        second = body["second"] if "second" in body else division.default_second(first)
        if first not in names or second not in {*names, ""} - {first}:
            raise s.ValidationError(
                {"first": "Name two different groups. Leave both out to be told which there are."}
            )
        own = division.members(first)
        found = differences(shown, own, division.members(second) if second else ~own, division.defining)
        return {"groups": names, "first": first, "second": second, "differences": found}


class Fits(Resource):
    @operation(Permission.SEE_RESULTS, "A conformance run's cases", query=FitQuery, gives=FitOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> Counted:
        """The furthest from the pathway first."""
        return fits(member, results_or_404(member, id, "conformance"), query["show"])


class Adoption(Resource):
    @operation(Permission.DESIGN_PATHWAYS, "Adopt a deviation into the pathway's draft", gives=DraftOut)
    def post(self, member: Member, id: int, place: int) -> library.Draft:
        """`place` counts from 0 in the summary's deviations."""
        run = results_or_404(member, id, "conformance")
        return library.reviewed_draft(conformance.adopt(actor=member, run=run, place=place))


urlpatterns = [
    path("runs/<int:id>/pathway/file/", MapFile.as_view(), name="map_file"),
    path("runs/<int:id>/pathway/parts/", Parts.as_view(), name="map_parts"),
    path("runs/<int:id>/pathway/parts/<slug:name>/cases/", PatientsOfPart.as_view(), name="map_patients"),
    path("runs/<int:id>/pathway/routes/<slug:pseudonym>/", RouteOfCase.as_view(), name="map_route"),
    path("runs/<int:id>/pathway/comparisons/", GroupComparison.as_view(), name="map_groups"),
    path("runs/<int:id>/fits/", Fits.as_view(), name="fits"),
    path("runs/<int:id>/deviations/<int:place>/adoption/", Adoption.as_view(), name="adoption"),
]
