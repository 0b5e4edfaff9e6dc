from django.utils import timezone

from mining.models.erasures import Erasure
from tests.site.routes import ADMIN, Expect


def finished_erasure(ward):
    job = ward.hospital.jobs.create(kind="erase", state="done", due_at=timezone.now())
    return Erasure.objects.create(
        job=job, asked_by=ward.admin.user.email, asked_at=job.due_at, runs_emptied=2
    )


def expectations(ward):
    pseudonym = ward.log.cases.first().pseudonym
    return {
        "operations": Expect(ADMIN),
        "erase": Expect(ADMIN),
        "erase_patient": Expect(ADMIN, [pseudonym], shows_patients=True),
        "erasure": Expect(ADMIN, [finished_erasure(ward).pk]),
        "erase_hospital": Expect(ADMIN),
        "audit_export": Expect(ADMIN),
        "patient_trail": Expect(ADMIN, [pseudonym]),
        "reset_two_factor": Expect(ADMIN, [ward.physician.pk]),
    }
