"""A hospital with a member in each role, and short ways to fill it."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.db.models import F
from django.test import Client
from django.urls import reverse
from django.utils.text import slugify

from careweb.accounts import members
from careweb.accounts.models import Hospital, Member
from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.event_log import TextColumn
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY
from mining.erasure.services import requests
from mining.jobs.services import runner
from mining.models.anomaly import Reason
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.html_forms import form_with

PASSWORD = "a long test password"
# Planted in test data. Researchers must never be sent the first three, and no page may hold the last raw.
IDENTIFIER, YEAR, PRIVATE, MARKUP = "MRN-SECRET", 1987, "PRIVATE-VALUE", "<img src=x onerror=alert(1)>"
MARKED_SHEET = f"Episode,Arrival,Seen {MARKUP},Departure,Ward {MARKUP}\n" + "".join(
    f"{IDENTIFIER}-{day},{YEAR}-03-0{day} 09:00,{YEAR}-03-0{day} 10:00,{YEAR}-03-0{day} 12:00,{MARKUP}\n"
    for day in (1, 2, 3)
)


def marked_log(cases=60, seed=1):
    log = surgical_log(cases, seed)
    shift = (YEAR - 1970) * 365 * DAY + 30 * DAY - log.start.min()
    return replace(
        log,
        case_ids=[f"{IDENTIFIER}-{number}" for number in range(cases)],
        start=log.start + shift,
        end=log.end + shift * (log.end >= log.start),
        activity=TextColumn(log.activity.codes, [f"={name} {MARKUP}" for name in log.activity.names]),
        case_attributes={
            "group": TextColumn.of([f"{MARKUP} {number % 2}" for number in range(cases)]),
            "name": TextColumn.of([f"{PRIVATE} {number}" for number in range(cases)]),
        },
    )


def mark_conditions(run):
    """Make each reason rest on an unshared attribute or on the calendar."""
    reasons = Reason.objects.filter(score__run=run).alias(parity=F("score__rank") % 2)
    for parity, about in enumerate([("calendar", ""), ("attribute", "name")]):
        reasons.filter(parity=parity).update(similar=[[*about, f"{PRIVATE} {MARKUP}"]])


def client_of(member):
    client = Client()
    client.force_login(member.user)
    return client


def twin_of(client):
    """The same browser, as it stays if the next answer never reaches it."""
    twin = Client(enforce_csrf_checks=client.handler.enforce_csrf_checks)
    twin.cookies = deepcopy(client.cookies)
    return twin


def run_jobs():
    """Be the worker."""
    while job := Job.objects.filter(state=Job.State.QUEUED).order_by("pk").first():
        runner.run(job.pk)


class Ward:
    def __init__(self, name):
        self.hospital = Hospital.objects.create(name=name, timezone="Europe/Amsterdam")
        self.admin, self.researcher, self.physician = map(
            self.add_member, ["admin", "researcher", "physician"]
        )

    def add_member(self, *roles):
        email = f"{'.'.join(roles)}{self.hospital.members.count()}@{slugify(self.hospital.name)}.example"
        user = members.create_user(email=email, name=f"Test {roles[0]}", password=PASSWORD)
        return Member.objects.create(user=user, hospital=self.hospital, roles=list(roles))

    def url(self, route, *arguments):
        return reverse(route, args=[self.hospital.pk, *arguments])

    @transaction.atomic
    def add_log(self, log, name="Test log", shared=()):
        dataset = self.hospital.datasets.create(
            kind=Dataset.Kind.LOG, name=name, shared_attributes=list(shared)
        )
        store_log(dataset, log, {})
        return dataset

    @cached_property
    def log(self):
        return self.add_log(marked_log(), f"Log {MARKUP}", shared=["group"])

    def start(self, kind, dataset=None, **parameters):
        if kind == "anomaly":  # Few of the tests' logs have a strong deviation, and most tests need flags.
            parameters = {"share": 0.05} | parameters
        checked = STUDY_KINDS[kind].parameters.checked(parameters)
        return studies.start_study(
            actor=self.researcher,
            dataset=dataset or self.log,
            kind=kind,
            name=f"Study {MARKUP}",
            parameters=checked,
        )

    def study(self, kind, dataset=None, **parameters):
        """A finished run."""
        started = self.start(kind, dataset, **parameters)
        run_jobs()
        run = studies.runs_of(self.researcher).get(pk=started.pk)
        assert run.job.is_done, run.job.error
        if not dataset:
            mark_conditions(run)
        return run

    def erase(self, identifier):
        """A finished erasure."""
        erasure = requests.ask_to_erase(actor=self.admin, pseudonym=self.hospital.pseudonym(identifier))
        runner.run(erasure.job_id)
        erasure.refresh_from_db()
        assert erasure.job.is_done, erasure.job.error
        return erasure

    def upload(self, content, kind="log", file_name="ward.csv", into=None, member=None):
        """Through the page, up to the preview. `content` is one file's, or that of several by name."""
        address = self.url("upload_into", into.pk, kind) if into else self.url("new_upload", kind)
        file = [
            SimpleUploadedFile(name, text.encode() if isinstance(text, str) else text)
            for name, text in (content if isinstance(content, dict) else {file_name: content}).items()
        ]
        assert client_of(member or self.admin).post(address, {"file": file}).status_code == 302
        run_jobs()
        return self.hospital.uploads.latest("pk")

    def confirm(self, upload, **corrections):
        """Send the mapping form as it is shown, apart from the corrections. Gives the page that follows."""
        client = client_of(self.admin)
        form = client.get(upload.get_absolute_url()).context["form"]
        client.post(upload.get_absolute_url(), as_shown(form) | corrections)
        run_jobs()
        return client.get(upload.get_absolute_url(), follow=True)

    def import_tables(self, content, into=None):
        """By the recipe that Careweb proposes, or that the log has. Gives the log."""
        client, upload = client_of(self.admin), self.upload(content, into=into)
        form_with(client.get(upload.get_absolute_url(), follow=True), "Import").send(
            client, {"then_study": []}
        )
        run_jobs()
        upload.refresh_from_db()
        assert upload.is_imported, upload.job.error
        return upload.dataset


def as_shown(form):
    """What a browser would send for a form that nobody touched."""
    values = {field.name: field.value() for field in form}
    return {name: value for name, value in values.items() if value is not None and value is not False}
