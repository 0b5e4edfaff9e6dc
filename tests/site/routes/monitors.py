from mining.services.review import verdicts
from tests.site.monitoring import alerting_stay
from tests.site.routes import ADMIN, PHYSICIAN, Expect


def expectations(ward):
    stay = alerting_stay(ward)
    monitor, patient, clinical = [stay.monitor_id], [stay.monitor_id, stay.case.pseudonym], ADMIN | PHYSICIAN
    verdict = verdicts.give(actor=ward.physician, case=stay.case, kind="unsure")
    return {
        "monitor:list": Expect(clinical),
        "monitor:new": Expect(ADMIN, [ward.log.pk]),
        "monitor:board": Expect(clinical, monitor, shows_patients=True),
        "monitor:find": Expect(clinical, monitor),
        "monitor:alerts": Expect(clinical, monitor, shows_patients=True),
        "monitor:setup": Expect(clinical, monitor),
        "monitor:change": Expect(ADMIN, monitor),
        "monitor:switch": Expect(ADMIN, monitor),
        "monitor:join": Expect(ADMIN, monitor),
        "monitor:delete": Expect(ADMIN, monitor),
        "monitor:next": Expect(PHYSICIAN, monitor),
        "monitor:undo": Expect(PHYSICIAN, [*monitor, verdict.pk]),
        "monitor:patient": Expect(clinical, patient, shows_patients=True),
        "monitor:review": Expect(PHYSICIAN, patient),
        "monitor:acknowledge": Expect(PHYSICIAN, patient),
        "monitor:close": Expect(ADMIN, patient),
    }
