from tests.site.routes import ADMIN, Expect


def expectations(ward):
    pseudonym = ward.log.cases.first().pseudonym
    return {
        "operations": Expect(ADMIN),
        "audit_export": Expect(ADMIN),
        "patient_trail": Expect(ADMIN, [pseudonym]),
        "reset_two_factor": Expect(ADMIN, [ward.physician.pk]),
    }
