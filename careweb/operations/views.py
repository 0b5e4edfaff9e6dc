from dataclasses import dataclass

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb import __version__
from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.celery import QUEUES, broker_answers
from careweb.operations import disk
from careweb.operations.models import Worker
from mining.jobs.services import jobs
from mining.models.jobs import Job

MAX_SHOWN = 50


@dataclass
class QueueCounts:
    """A queue's counts. They are of the whole site, since that is what a job waits behind."""

    name: str
    workers: int
    queued: int = 0
    running: int = 0


@member_view(Permission.SEE_OPERATIONS)
def operations(request: HttpRequest, member: Member) -> HttpResponse:
    workers = list(Worker.objects.order_by("queues", "name"))
    serving = [name for worker in workers if not worker.is_silent for name in worker.queues]
    queues = {name: QueueCounts(name, serving.count(name)) for name in QUEUES}
    for kind, state, count in (
        Job.objects.filter(state__in=jobs.ACTIVE).values_list("kind", "state").annotate(Count("pk"))
    ):
        queue = queues[jobs.queue_of(kind)]
        setattr(queue, state, getattr(queue, state) + count)
    own = member.hospital.jobs.select_related("run__study", "upload", "erasure")
    own = own.defer("run__summary", "upload__preview")
    context = {
        "version": __version__,
        "broker_answers": broker_answers(),
        "room": disk.for_database(),
        "workers": workers,
        "queues": queues.values(),
        "active": own.filter(state__in=jobs.ACTIVE).order_by("pk")[:MAX_SHOWN],
        "failed": own.filter(state=Job.State.FAILED).order_by("-finished_at")[:MAX_SHOWN],
    }
    return render(request, "operations/page.html", context)
