"""Monitors, the events that they are sent, their patients and their alerts."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.api.cases import CaseName, NamedCase
from mining.datasets.lookups import log_or_404
from mining.engines.monitoring.parameters import MonitorParameters
from mining.models.datasets import of_hospital
from mining.models.jobs import Job
from mining.models.monitors import Alert, Monitor, Stay
from mining.monitors.api.events import Batch
from mining.monitors.lookups import monitor_or_404, stay_or_404
from mining.monitors.services import alerts, choices, intake, joining, setup, status
from mining.web.api.resource import Resource, operation


class MonitorName(s.Serializer):
    name = s.CharField(max_length=100)


class MonitorSettings(MonitorName):
    run = s.IntegerField(allow_null=True, default=None, help_text="A finished anomaly run on the whole log.")
    pathway = s.IntegerField(allow_null=True, default=None, help_text="A saved pathway.")
    pathway_version = s.IntegerField(
        allow_null=True, default=None, help_text="By default the latest published."
    )
    parameters = s.DictField(default=dict, help_text="closing, share, every_departure and seed.")


class NewMonitor(MonitorSettings):
    log = s.IntegerField()


class ReplayOut(s.Serializer):
    state = s.ChoiceField(Job.State.choices)
    progress = s.FloatField()
    error = s.CharField()


class MonitorOut(s.Serializer):
    id = s.IntegerField()
    name = s.CharField()
    log = s.IntegerField(source="dataset_id")
    run = s.IntegerField(source="run_id", allow_null=True)
    pathway = s.IntegerField(source="pathway.pathway_id", allow_null=True)
    pathway_version = s.IntegerField(source="pathway.number", allow_null=True)
    parameters = s.DictField()
    replay = ReplayOut(allow_null=True)
    summary = s.DictField(allow_null=True, help_text="What the replay found.")
    not_watching = s.SerializerMethodField(help_text="Why it judges no events. Empty while it does.")
    shortfall = s.SerializerMethodField(help_text="How it falls short of its settings while it watches.")

    def get_shortfall(self, monitor: Monitor) -> str:
        return "" if status.why_not_watching(monitor) else status.shortfall_of(monitor)

    def get_not_watching(self, monitor: Monitor) -> str:
        return status.why_not_watching(monitor)


class SwitchIn(s.Serializer):
    on = s.BooleanField()


class JoinIn(s.Serializer):
    close_all = s.BooleanField(default=False, help_text="Close every open case first.")


class AlertOut(s.Serializer):
    id = s.IntegerField()
    case = CaseName(source="stay.case")
    pseudonym = s.CharField(source="stay.case.pseudonym")
    kind = s.ChoiceField(Alert.Source.choices, source="source")
    title = s.CharField()
    text = s.CharField()
    state = s.ChoiceField(Alert.State.choices)
    outcome = s.CharField(
        help_text="How a missed time limit or an overdue step ended, as in “Missed: never recorded”."
    )
    since = s.DateTimeField(help_text="When its cause began.")
    raised_at = s.DateTimeField()
    changed_at = s.DateTimeField()
    acknowledged_by = s.CharField(allow_null=True)
    acknowledged_at = s.DateTimeField(allow_null=True)


class AlertQuery(s.Serializer):
    state = s.ChoiceField(Alert.State.choices, required=False)
    changed_since = s.DateTimeField(required=False)


class ReceiptOut(s.Serializer):
    received = s.IntegerField()
    new = s.IntegerField(help_text="The others were repeats.")
    alerts = AlertOut(many=True, help_text="Those that this batch raised.")
    judged = s.BooleanField(
        help_text="If false, the events are stored, and are judged as soon as they can be."
    )
    not_watching = s.CharField(help_text="Why the monitor judges no events. Empty while it does.")
    erased = s.IntegerField(help_text="Events that were not stored, since their patient has been erased.")


class DueOut(s.Serializer):
    activity = s.CharField()
    by = s.DateTimeField(allow_null=True)
    limit = s.CharField(
        help_text="The time limit in words. If empty, `by` is only when the step usually comes."
    )


class StayOut(NamedCase):
    is_closed = s.BooleanField()
    started_at = s.DateTimeField()
    latest_at = s.DateTimeField()
    latest_activity = s.CharField()
    at = s.ListField(child=s.CharField(), source="standing.at", default=list, help_text="In the pathway.")
    due = DueOut(many=True)
    alerts = AlertOut(many=True, source="standing_alerts", help_text="Those that stand.")
    trouble = s.CharField(help_text="Why the case could not be judged, if so.")


class Polled(Resource):
    def get_paginated_response(self, data: Any) -> Any:
        alerts.thin_audit_entry(self.request.auth.member, self.request.path)
        return super().get_paginated_response(data)


class Monitors(Resource):
    @operation(Permission.SEE_IDENTITY, "Monitors", gives=MonitorOut, paged=True, audited=False)
    def get(self, member: Member) -> QuerySet[Monitor]:
        return setup.monitors_of(member)

    @operation(Permission.MANAGE_DATA, "Set up a monitor", takes=NewMonitor, gives=MonitorOut, status=201)
    def post(self, member: Member, body: dict[str, Any]) -> Monitor:
        """This starts its replay. Once that is done, it can be switched on."""
        return _configured(member, Monitor(dataset=log_or_404(member, body["log"])), body)


class OneMonitor(Resource):
    @operation(Permission.SEE_IDENTITY, "A monitor", gives=MonitorOut, audited=False)
    def get(self, member: Member, id: int) -> Monitor:
        return monitor_or_404(member, id)

    @operation(Permission.MANAGE_DATA, "Change a monitor's settings", takes=MonitorSettings, gives=MonitorOut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Monitor:
        """New settings start a replay, and a new name does not. It stays on or off."""
        return _configured(member, monitor_or_404(member, id), body)

    @operation(Permission.MANAGE_DATA, "Rename a monitor", takes=MonitorName, gives=MonitorOut)
    def patch(self, member: Member, id: int, body: dict[str, Any]) -> Monitor:
        monitor = monitor_or_404(member, id)
        return setup.rename(actor=member, monitor=monitor, name=body.get("name", monitor.name))

    @operation(Permission.MANAGE_DATA, "Delete a monitor")
    def delete(self, member: Member, id: int) -> None:
        """Refused until all its cases are closed and in the log."""
        setup.delete(actor=member, monitor=monitor_or_404(member, id))


class Switch(Resource):
    @operation(Permission.MANAGE_DATA, "Switch a monitor on or off", takes=SwitchIn)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> None:
        setup.switch(actor=member, monitor=monitor_or_404(member, id), on=body["on"])


class Join(Resource):
    @operation(Permission.MANAGE_DATA, "Add a monitor's closed cases to its log now", takes=JoinIn)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> None:
        joining.join_now(actor=member, monitor=monitor_or_404(member, id), close_all=body["close_all"])


class Events(Resource):
    @operation(Permission.MANAGE_DATA, "Send events to a monitor", takes=Batch, gives=ReceiptOut)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> intake.Receipt:
        """A lone event, or a plain list of them, is taken too. Repeats and any order are harmless.

        With 200 the whole batch is stored, even if the monitor is off. With 409 the cases that the error
        names are left out, and the rest is stored. With any other 4XX nothing is. Otherwise, send it again.
        """
        return intake.receive(actor=member, monitor=monitor_or_404(member, id), **body)


class Patients(Polled):
    @operation(
        Permission.SEE_IDENTITY, "Patients in care, by concern", gives=StayOut, paged=True, audited=False
    )
    def get(self, member: Member, id: int) -> QuerySet[Stay]:
        return alerts.in_care(member, monitor_or_404(member, id))


class OnePatient(Resource):
    @operation(Permission.SEE_IDENTITY, "A monitor's patient", gives=StayOut)
    def get(self, member: Member, id: int, pseudonym: str) -> Stay:
        return alerts.with_alerts(Stay.objects.filter(pk=stay_or_404(member, id, pseudonym).pk)).get()


class Alerts(Polled):
    @operation(
        Permission.SEE_IDENTITY,
        "A monitor's alerts",
        query=AlertQuery,
        gives=AlertOut,
        paged=True,
        audited=False,
    )
    def get(self, member: Member, id: int, query: dict[str, Any]) -> QuerySet[Alert]:
        """The newest first."""
        lookups = {"state": "state", "changed_since": "changed_at__gte"}
        wanted = {lookups[name]: value for name, value in query.items()}
        return alerts.alerts_of(member, monitor_or_404(member, id)).filter(**wanted)


class Acknowledge(Resource):
    @operation(Permission.REVIEW, "Acknowledge an alert")
    def post(self, member: Member, id: int) -> None:
        alert = get_object_or_404(Alert, of_hospital(member.hospital, through="stay__monitor"), pk=id)
        alerts.acknowledge(actor=member, stay=alert.stay, alerts=Alert.objects.filter(pk=id))


def _configured(member: Member, monitor: Monitor, body: dict[str, Any]) -> Monitor:
    run = pathway = None
    if body["run"] is not None and not (
        run := choices.detectors_for(monitor.dataset).filter(pk=body["run"]).first()
    ):
        raise s.ValidationError({"run": "That is no finished run of the context detector on this whole log."})
    if body["pathway"] is not None:
        number = {} if body["pathway_version"] is None else {"number": body["pathway_version"]}
        published = choices.pathways_for(monitor.dataset).filter(pathway__pk=body["pathway"], **number)
        if not (pathway := published.first()):
            raise s.ValidationError({"pathway": "The hospital has published no such pathway or version."})
    parameters = MonitorParameters.checked(
        {"closing": choices.likely_closing(monitor.dataset)} | body["parameters"]
    )
    return setup.configure(
        actor=member, monitor=monitor, name=body["name"], run=run, pathway=pathway, parameters=parameters
    )


urlpatterns = [
    path("monitors/", Monitors.as_view(), name="monitors"),
    path("monitors/<int:id>/", OneMonitor.as_view(), name="monitor"),
    path("monitors/<int:id>/switch/", Switch.as_view(), name="monitor_switch"),
    path("monitors/<int:id>/join/", Join.as_view(), name="monitor_join"),
    path("monitors/<int:id>/events/", Events.as_view(), name="monitor_events"),
    path("monitors/<int:id>/patients/", Patients.as_view(), name="monitor_patients"),
    path("monitors/<int:id>/patients/<slug:pseudonym>/", OnePatient.as_view(), name="monitor_patient"),
    path("monitors/<int:id>/alerts/", Alerts.as_view(), name="monitor_alerts"),
    path("alerts/<int:id>/acknowledge/", Acknowledge.as_view(), name="acknowledge_alert"),
]
