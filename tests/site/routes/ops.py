from tests.site.routes import ADMIN, Expect


def expectations(ward):
    pseudonym = ward.log.cases.first().pseudonym
    return {
        "operations": Expect(ADMIN),
        "erase": Expect(ADMIN),
        "erase_patient": Expect(ADMIN, [pseudonym], shows_patients=True),
        "erase_hospital": Expect(ADMIN),
        "audit_export": Expect(ADMIN),
        "patient_trail": Expect(ADMIN, [pseudonym]),
        "reset_two_factor": Expect(ADMIN, [ward.physician.pk]),
    }
