from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission, Role
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.services import datasets, studies

MOST_SHOWN = 6


@dataclass(frozen=True)
class Step:
    title: str
    explanation: str
    action: str = ""
    address: str = ""


@member_view(Permission.SEE_RESULTS)
def home(request: HttpRequest, member: Member) -> HttpResponse:
    newest = list(datasets.datasets_of(member)[:MOST_SHOWN])
    context = {
        "next_steps": sorted(_next_steps(member, newest), key=lambda step: not step.address),
        "datasets": newest,
        "studies": studies.studies_of(member)[:MOST_SHOWN],
    }
    return render(request, "home.html", context)


def _next_steps(member: Member, newest: Sequence[Dataset]) -> Iterator[Step]:
    def here(route: str, *arguments: object) -> str:
        return reverse(route, args=[member.hospital_id, *arguments])

    if Role.PHYSICIAN in member.roles:
        finished = studies.studies_of(member).filter(kind="anomaly", latest__job__state=Job.State.DONE)
        if (study := finished.first()) and study.latest:
            text = f"{study.dataset}: {study.latest.headline}"
            yield Step(
                "Patients whose care went oddly", text, "See the cases", study.latest.get_absolute_url()
            )
        elif len(member.roles) == 1:
            yield Step(
                "Nothing to look at yet", "Unusual cases appear here once a researcher has run a study."
            )
    if member.can(Permission.RUN_STUDIES):
        if newest:
            yield Step(
                "Ask a question", "Pick one and run it: the defaults work.", "New study", here("choose_study")
            )
        elif not member.can(Permission.MANAGE_DATA):
            yield Step("No data yet", "You can start a study once an admin has uploaded a log.")
    if member.can(Permission.MANAGE_DATA):
        text = "A CSV, Excel or XES file with a row for each event: the case, the activity and the time."
        yield Step("Bring in an event log", text, "Upload a log", here("new_upload", "log"))
    if member.can(Permission.MANAGE_MEMBERS) and member.hospital.members.count() == 1:
        yield Step(
            "Invite colleagues", "Each gets a link, and the roles that you choose.", "Invite", here("people")
        )
