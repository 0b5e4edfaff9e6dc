from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from careweb.accounts import links
from careweb.accounts.models import Hospital, User
from careweb.accounts.roles import Role
from mining.engines.progress import silent
from mining.jobs.services import jobs
from mining.models.jobs import Job


class Command(BaseCommand):
    help = "Print how to sign in: a one-time link while no hospital exists, or the demo's accounts."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Create the demo hospital if it is missing")

    def handle(self, *args: Any, demo: bool, **options: Any) -> None:
        self.finish_erasing_hospitals()
        if demo:
            self.welcome_to_demo()
        elif Hospital.objects.filter(is_demo=False).exists():
            self.stdout.write("Sign in with your account.")
        else:
            link = links.first_account_link()
            self.stdout.write(f"Create the first account with this one-time link:\n  {link}")

    def finish_erasing_hospitals(self) -> None:
        """Nobody can sign in to a hospital whose erasure was under way when the site stopped."""
        for job in Job.objects.filter(kind=Job.Kind.ERASE_HOSPITAL):
            jobs.work_of(job.kind)(job, silent)

    def welcome_to_demo(self) -> None:
        # These bring in every engine, which an ordinary start need not wait for.
        from mining.demo import hospital as demo
        from mining.jobs.services import runner

        if not Hospital.objects.filter(is_demo=True).exists():
            self.stderr.write("Making the demo hospital. The first time, this compiles the analyses.", str)
        # The first study is finished when the site opens; workers see to the others meanwhile.
        for job in demo.ensure_hospital().jobs.filter(run__study__kind="anomaly", state="queued"):
            runner.run(job.pk)
        unchanged = User.objects.get(email=demo.EVERY_ROLE).check_password(demo.password())
        single_roles = ", ".join(f"{role}@{demo.DOMAIN}" for role in Role)
        self.stdout.write(
            "Sign in to the demo hospital, with every role:\n"
            f"  Email:    {demo.EVERY_ROLE}\n"
            f"  Password: {demo.password() if unchanged else '(the one that you chose)'}\n"
            f"To see it in one role, use the demo's password with {single_roles}."
        )
