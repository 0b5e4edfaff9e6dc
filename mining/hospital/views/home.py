"""The home page, which tells each role what to do next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.services import blinding
from mining.datasets.services import datasets
from mining.engines.words import counted
from mining.labels.services import rounds
from mining.models.datasets import Dataset
from mining.models.labels import Round
from mining.models.studies import Run
from mining.monitors.views.steps import next_steps as monitor_steps
from mining.review.services import assigned, under_review
from mining.review.services.queue import Queue
from mining.studies.services import studies

MAX_SHOWN = 6
MAX_QUEUES = 3


@dataclass(frozen=True)
class NextStep:
    title: str
    explanation: str
    action: str = ""
    url: str = ""


@member_view(Permission.SEE_RESULTS)
def home(request: HttpRequest, member: Member) -> HttpResponse:
    newest = list(datasets.datasets_of(member)[:MAX_SHOWN])
    to_label = _rounds_to_label(member)
    blinded = {it.dataset_id for it in to_label if blinding.blinding_round(member, it.dataset)}
    reviewed = under_review.runs(member) if member.can(Permission.REVIEW) else []
    runs = (run for run in reviewed if run.study.dataset_id not in blinded)
    steps = [
        *starmap(NextStep, monitor_steps(member)),
        *(_round_step(member, round) for round in to_label),
        *_reviews(member, runs, is_blinded=bool(blinded)),
        *_other_steps(member, newest),
    ]
    context = {
        "next_steps": sorted(steps, key=lambda step: not step.url),
        "more_to_review": list(runs),  # Those that got no step of their own.
        "datasets": newest,
        "studies": studies.studies_of(member)[:MAX_SHOWN],
    }
    return render(request, "hospital/home.html", context)


def _here(member: Member, route: str, *arguments: object) -> str:
    return reverse(route, args=[member.hospital_id, *arguments])


def _rounds_to_label(member: Member) -> list[Round]:
    if not member.can(Permission.ANNOTATE):
        return []
    return list(rounds.rounds_of(member).filter(pk__in=blinding.rounds_to_do(member)))


def _round_step(member: Member, round: Round) -> NextStep:
    text = f"{round}, on {round.dataset}, is waiting for your answers."
    if blinding.blinding_round(member, round.dataset):
        text += " That log’s review queue is hidden from you until you finish."
    return NextStep("Label cases blind", text, "Label cases", _here(member, "labels:label", round.pk))


def _reviews(member: Member, runs: Iterator[Run], *, is_blinded: bool) -> Iterator[NextStep]:
    """Yield the member's assigned cases, then the queues of the first `runs` that have cases waiting."""
    if not member.can(Permission.REVIEW):
        return
    if own := len(assigned.waiting(member)):
        title, text = f"{counted(own, 'case')} assigned to you", "No colleague will be given them."
        yield NextStep(title, text, "Review your cases", _here(member, "review:assigned"))
    queues = ((run, Queue(run).count_waiting(member)) for run in runs)
    waiting = list(islice(((run, count) for run, count in queues if count), MAX_QUEUES))
    for run, count in waiting:
        among = f", among “{run.cohort['name']}”" if run.cohort else ""
        why = "stood out, or meets a review rule," if run.study.dataset.review_rules.exists() else "stood out"
        text = f"Their care {why} in {run.study.dataset}{among}."
        yield NextStep(
            f"{counted(count, 'case')} to review",
            text,
            "Review the next case",
            _here(member, "review:next", run.pk),
        )
    if not own and not waiting and not is_blinded and len(member.roles) == 1:
        yield NextStep("Nothing to review", "Cases appear here when a researcher’s anomaly study flags them.")


def _other_steps(member: Member, newest: Sequence[Dataset]) -> Iterator[NextStep]:
    if member.can(Permission.RUN_STUDIES):
        if newest:
            text = "Who had unusual care, who was treated late, or what pathway patients really follow."
            yield NextStep("Ask a question", text, "New study", _here(member, "choose_study"))
        elif not member.can(Permission.MANAGE_DATA):
            yield NextStep("No data yet", "You can start a study once an admin has uploaded a log.")
    if member.can(Permission.MANAGE_DATA):
        text = "A CSV, Excel or XES file with a row for each event: the case, the activity and the time."
        yield NextStep("Bring in an event log", text, "Upload a log", _here(member, "new_upload", "log"))
    if member.can(Permission.MANAGE_MEMBERS) and member.hospital.members.count() == 1:
        text = "Each gets a link, and the roles that you choose."
        yield NextStep("Invite colleagues", text, "Invite", _here(member, "people"))
