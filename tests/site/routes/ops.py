from allauth.mfa.models import Authenticator
from django.utils import timezone

from careweb.accounts import members
from mining.models.erasures import Erasure
from tests.site.routes import ADMIN, Expect, action, form_page


def finished_erasure(ward):
    job = ward.hospital.jobs.create(kind="erase", state="done", due_at=timezone.now())
    erasure = Erasure.objects.create(
        job=job, asked_by=ward.admin.user.email, asked_at=job.due_at, records_removed=True, runs_emptied=0
    )
    erasure.refits.create(run=ward.study("pathway"), is_done=True)
    return erasure


def give_authenticator(member):
    Authenticator.objects.create(user=member.user, type=Authenticator.Type.TOTP, data={})


def add_hospital(member):
    """So that their account outlives the one that they erase."""
    members.add_hospital(founder=member.user, name="Annex", timezone="UTC")


def expectations(ward):
    pseudonym, identifier = ward.log.cases.values_list("pseudonym", "identifier").first()
    return {
        "operations": Expect(ADMIN),
        "erase": form_page(ADMIN, body={"identifier": identifier}, writes=False),
        "erase_patient": form_page(ADMIN, [pseudonym], shows_patients=True, body={"typed": identifier}),
        "readmit_patient": action(ADMIN, [ward.hospital.erased_patients.create(pseudonym="GONE").pseudonym]),
        "erasure": Expect(ADMIN, [finished_erasure(ward).pk], post=302),
        "erase_hospital": form_page(ADMIN, body={"typed": ward.hospital.name}, prepare=add_hospital),
        "audit_export": Expect(ADMIN),
        "patient_trail": Expect(ADMIN, [pseudonym]),
        "reset_two_factor": action(
            ADMIN, [ward.researcher.pk], prepare=lambda _: give_authenticator(ward.researcher)
        ),
    }
