from collections.abc import Iterator
from datetime import datetime, time
from zoneinfo import ZoneInfo

import polars as pl
from django import forms
from django.db.models import Count, Func, IntegerField, Max, Min, Q, QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Hospital, Member
from careweb.accounts.roles import Permission
from careweb.audit import patients, search
from careweb.audit.models import Entry
from careweb.pages import FilterForm, attachment, values_of
from mining.engines.logs.writing import escape_formulas

EXPORT_COLUMNS = ["at", "actor", "kind", "what", "path", "patients"]
EXPORT_BATCH = 500


class EntryFilter(FilterForm):
    kind = forms.ChoiceField(choices=[("", "Everything"), *Entry.Kind.choices], required=False)
    text = forms.CharField(label="Person or words", required=False)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))

    ignores_case = False  # Of the patient's identifier, since nobody has it as it was typed.

    def entries(self, hospital: Hospital) -> QuerySet[Entry]:
        pseudonyms = None
        if patient := self.value("patient"):
            exact = patients.exact(hospital, patient)
            self.ignores_case = not exact
            pseudonyms = exact or patients.in_any_case(hospital, patient)
        since, until = self.value("since"), self.value("until")
        return search.entries(
            hospital,
            kind=self.value("kind"),
            text=self.value("text"),
            since=since and datetime.combine(since, time.min, hospital.zone),
            until=until and datetime.combine(until, time.max, hospital.zone),
            pseudonyms=pseudonyms,
        )


class TrailFilter(EntryFilter):
    patient = forms.CharField(label="Identifier or pseudonym", required=False)


@member_view(Permission.READ_AUDIT, shows="The audit trail")
def trail(request: HttpRequest, member: Member) -> HttpResponse:
    filters = TrailFilter(request)
    page = filters.page_of(_for_listing(filters.entries(member.hospital)))
    return render(request, "audit/trail.html", {"filters": filters, "page": page})


@member_view(Permission.READ_AUDIT, shows="Who has seen a patient")
def patient(request: HttpRequest, member: Member, pseudonym: str) -> HttpResponse:
    filters, pseudonym = EntryFilter(request), pseudonym.upper()
    theirs = Q(patients__contains=[pseudonym])
    people = member.hospital.audit_entries.filter(theirs).values("actor")
    counts = {kind: Count("pk", filter=Q(kind=kind)) for kind in ("read", "export", "change")}
    context = {
        "pseudonym": pseudonym,
        "people": people.annotate(first=Min("at"), last=Max("at"), **counts).order_by("-last"),
        "filters": filters,
        "page": filters.page_of(_for_listing(filters.entries(member.hospital).filter(theirs))),
    }
    return render(request, "audit/patient.html", context)


@member_view(Permission.READ_AUDIT, shows="The audit trail")
def export(request: HttpRequest, member: Member) -> StreamingHttpResponse:
    filters = TrailFilter(request)
    values_of(filters)  # A mistyped day must not widen the export.
    rows = _csv(filters.entries(member.hospital), member.hospital.zone)
    return StreamingHttpResponse(rows, "text/csv; charset=utf-8", headers=attachment("audit trail", "csv"))


def _for_listing(entries: QuerySet[Entry]) -> QuerySet[Entry]:
    patient_count = Func("patients", function="cardinality", output_field=IntegerField())
    return entries.defer("patients").annotate(patient_count=patient_count)


def _csv(entries: QuerySet[Entry], zone: ZoneInfo) -> Iterator[str]:
    yield f"\N{BYTE ORDER MARK}{','.join(EXPORT_COLUMNS)}\n"
    rest = entries
    while batch := list(rest.values_list("pk", *EXPORT_COLUMNS)[:EXPORT_BATCH]):
        rows = [
            (at.astimezone(zone).isoformat(timespec="seconds"), *texts, " ".join(named))
            for _, at, *texts, named in batch
        ]
        table = escape_formulas(pl.DataFrame(rows, EXPORT_COLUMNS, orient="row"))
        yield table.write_csv(include_header=False)
        rest = entries.filter(pk__lt=batch[-1][0])
