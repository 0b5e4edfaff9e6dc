"""What waits for a member, and what they can do next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap

from django.urls import reverse

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.actions.services import actions
from mining.cases.services import blinding
from mining.engines.words import counted
from mining.labels.services import rounds
from mining.models.datasets import Dataset
from mining.models.labels import Round
from mining.models.studies import Run
from mining.monitors.views.steps import next_steps as monitor_steps
from mining.review.services import assigned, under_review
from mining.review.services.queue import Queue

MAX_QUEUES = 3


@dataclass(frozen=True)
class NextStep:
    title: str
    explanation: str
    action: str = ""
    url: str = ""


def steps_context(member: Member, newest: Sequence[Dataset]) -> dict[str, object]:
    """Return the context of hospital/steps.html."""
    blinded, own_actions = blinding.blinded_logs(member), actions.waiting_for(member)
    runs = _under_review(member, blinded)
    work = [
        *starmap(NextStep, monitor_steps(member)),
        *(_round_step(member, round) for round in _rounds_to_label(member)),
        *_reviews(member, runs, is_blinded=bool(blinded)),
    ]
    return {
        "next_steps": sorted([*work, *_other_steps(member, newest)], key=lambda step: not step.url),
        "steps_before_actions": sum(bool(step.url) for step in work),
        "own_actions": own_actions,
        "has_work": bool(own_actions) or any(step.url for step in work),
        "more_to_review": list(runs),  # Those that got no step of their own.
    }


def review_steps(member: Member) -> list[NextStep]:
    """Return the member's cases that wait for a verdict."""
    blinded = blinding.blinded_logs(member)
    steps = _reviews(member, _under_review(member, blinded), is_blinded=bool(blinded))
    return [step for step in steps if step.url]


def _under_review(member: Member, blinded: set[int]) -> Iterator[Run]:
    reviewed = under_review.runs(member) if member.can(Permission.REVIEW) else []
    return (run for run in reviewed if run.study.dataset_id not in blinded)


def _here(member: Member, route: str, *arguments: object) -> str:
    return reverse(route, args=[member.hospital_id, *arguments])


def _rounds_to_label(member: Member) -> list[Round]:
    if not member.can(Permission.ANNOTATE):
        return []
    return list(rounds.rounds_of(member).filter(pk__in=blinding.rounds_to_do(member)))


def _round_step(member: Member, round: Round) -> NextStep:
    text = f"{round}, on {round.dataset}, is waiting for your answers."
    if blinding.blinding_round(member, round.dataset):
        text += " That log’s review queue, findings and actions are hidden from you until you finish."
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
        among = f", among “{run.cohort['name']}”," if run.cohort else ""
        or_rule = ", or meets a review rule" * run.study.dataset.review_rules.exists()
        text = f"Patients in {run.study.dataset}{among} whose care was unusual{or_rule}."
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
    elif not newest and not member.can(Permission.MANAGE_DATA):
        yield NextStep("No data yet", "Indicators and cases appear here once an admin has uploaded a log.")
    if member.can(Permission.MANAGE_DATA):
        text = "An event log, or the hospital’s own tables, such as admissions, results and prescriptions."
        yield NextStep("Bring in your data", text, "Upload a log", _here(member, "new_upload", "log"))
    if member.can(Permission.MANAGE_MEMBERS) and member.hospital.members.count() == 1:
        text = "Each gets a link, and the roles that you choose."
        yield NextStep("Invite colleagues", text, "Invite", _here(member, "people"))
