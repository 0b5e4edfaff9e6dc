from django.utils import timezone

from mining.models.erasures import Erasure
from tests.site.routes import ADMIN, Expect


def finished_erasure(ward):
    job = ward.hospital.jobs.create(kind="erase", state="done", due_at=timezone.now())
    erasure = Erasure.objects.create(
        job=job, asked_by=ward.admin.user.email, asked_at=job.due_at, records_removed=True, runs_emptied=0
    )
    erasure.refits.create(run=ward.study("pathway"), is_done=True)
    return erasure


def expectations(ward):
    pseudonym = ward.log.cases.first().pseudonym
    return {
        "operations": Expect(ADMIN),
        "erase": Expect(ADMIN),
        "erase_patient": Expect(ADMIN, [pseudonym], shows_patients=True),
        "readmit_patient": Expect(ADMIN, [ward.hospital.erased_patients.create(pseudonym="GONE").pseudonym]),
        "erasure": Expect(ADMIN, [finished_erasure(ward).pk]),
        "erase_hospital": Expect(ADMIN),
        "audit_export": Expect(ADMIN),
        "patient_trail": Expect(ADMIN, [pseudonym]),
        "reset_two_factor": Expect(ADMIN, [ward.physician.pk]),
    }
