"""A pathway or conformance run's milestones, and where its time goes."""

from typing import Any

import numpy as np
from django.http import Http404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.paging import LazyRows
from mining.cases.api.cases import CaseName
from mining.engines.pathways.timing.milestones import FirstTimes, Order
from mining.engines.pathways.timing.waits import Wait
from mining.pathways.lookups import KINDS
from mining.pathways.services.timing import Timing
from mining.studies.lookups import results_or_404
from mining.web.api.resource import Resource, Seconds, operation

ORDERS = {order.name.lower(): order for order in Order}


class StepsQuery(s.Serializer):
    step = s.ListField(
        child=s.CharField(trim_whitespace=False),
        default=list,
        help_text="Repeat it for each step. By default, the common and the important ones.",
    )


class WaitQuery(StepsQuery):
    origin = s.CharField(default=None, help_text="Leave it out for the start of the stay.")
    end = s.CharField(default=None, help_text="Leave it out for the end of the stay.")


class StepPairQuery(s.Serializer):
    step, other = s.CharField(), s.CharField()


class StepOrderQuery(StepPairQuery):
    order = s.ChoiceField(list(ORDERS), help_text="Of `step`, beside `other`.")


class WaitOut(s.Serializer):
    title = s.CharField()
    origin, end = (s.CharField(allow_null=True, help_text="Null for the edge of the stay.") for _ in range(2))
    patients = s.IntegerField(source="cases.size")
    hours = s.FloatField(help_text="Of all its patients together.")
    quantiles = s.ListField(child=Seconds(), help_text="At 50 and 90%, in seconds.")


class MilestoneOut(s.Serializer):
    name = s.CharField()
    patients = s.IntegerField(source="cases.size")
    quantiles = s.ListField(
        child=Seconds(), help_text="At 25, 50, 75 and 90%, in seconds since the first event."
    )


class StepOrderOut(s.Serializer):
    order, patients = s.ChoiceField(list(ORDERS)), s.IntegerField()


class TimedPatient(s.Serializer):
    case = CaseName(source="trace.case")
    pseudonym = s.CharField(source="trace.case.pseudonym")
    times = s.ListField(
        child=Seconds(allow_null=True), help_text="The wait, or the time of each step, in seconds."
    )


def _timing(member: Member, run: int, steps: list[str]) -> Timing:
    return Timing.of_run(results_or_404(member, run, *KINDS), steps)


class Waits(Resource):
    @operation(Permission.SEE_RESULTS, "Where a run's time goes", query=StepsQuery, gives=WaitOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> list[Wait]:
        """The parts of the stays, the largest first. `origin` equals `end` for the time during a step."""
        return _timing(member, id, query["step"]).waits


class PatientsOfWait(Resource):
    @operation(
        Permission.SEE_RESULTS, "The patients of a wait", query=WaitQuery, gives=TimedPatient, paged=True
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> LazyRows:
        """The longest first."""
        timing = _timing(member, id, query["step"])
        if not (wait := timing.wait(query["origin"], query["end"])):
            raise Http404
        return timing.of_wait(wait)


class Milestones(Resource):
    @operation(Permission.SEE_RESULTS, "A run's milestones", query=StepsQuery, gives=MilestoneOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> list[FirstTimes]:
        """The first time of each step, in their usual order."""
        return _timing(member, id, query["step"]).milestones


class StepOrders(Resource):
    @operation(
        Permission.SEE_RESULTS, "Which step came first", query=StepPairQuery, gives=StepOrderOut, paged=True
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> list[dict[str, object]]:
        timing = _timing(member, id, [])
        orders = timing.first_times(query["step"]).order(timing.first_times(query["other"]))
        return [{"order": name, "patients": np.count_nonzero(orders == it)} for name, it in ORDERS.items()]


class PatientsOfOrder(Resource):
    @operation(
        Permission.SEE_RESULTS,
        "The patients of an order",
        query=StepOrderQuery,
        gives=TimedPatient,
        paged=True,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> LazyRows:
        timing = _timing(member, id, [])
        step, other = (timing.first_times(query[key]) for key in ("step", "other"))
        return timing.of_order(step, other, ORDERS[query["order"]])


urlpatterns = [
    path("runs/<int:id>/waits/", Waits.as_view(), name="waits"),
    path("runs/<int:id>/waits/cases/", PatientsOfWait.as_view(), name="wait_patients"),
    path("runs/<int:id>/milestones/", Milestones.as_view(), name="milestones"),
    path("runs/<int:id>/milestones/orders/", StepOrders.as_view(), name="step_orders"),
    path("runs/<int:id>/milestones/orders/cases/", PatientsOfOrder.as_view(), name="order_patients"),
]
