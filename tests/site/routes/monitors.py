from mining.review.services import verdicts
from tests.site.monitoring import alerting_stay
from tests.site.routes import ADMIN, PHYSICIAN, Expect, action, form_page


def expectations(ward):
    stay = alerting_stay(ward)
    monitor, patient, clinical = [stay.monitor_id], [stay.monitor_id, stay.case.pseudonym], ADMIN | PHYSICIAN
    verdict = verdicts.give(actor=ward.physician, case=stay.case, kind="unsure")
    seen = {"newest": stay.alerts.latest("pk").pk}
    return {
        "monitor:list": Expect(clinical),
        "monitor:new": form_page(ADMIN, [stay.monitor.dataset_id], {"pathway": stay.monitor.pathway_id}),
        "monitor:board": Expect(clinical, monitor, shows_patients=True, post=405),
        "monitor:find": action(clinical, monitor, {"case": stay.case.pseudonym}, writes=False),
        "monitor:alerts": Expect(clinical, monitor, shows_patients=True),
        "monitor:setup": Expect(clinical, monitor),
        "monitor:change": form_page(ADMIN, monitor, {"share": 7}),
        "monitor:switch": action(ADMIN, monitor),
        "monitor:join": action(ADMIN, monitor, {"close_all": ""}),
        "monitor:delete": action(
            ADMIN, monitor, prepare=lambda _: stay.monitor.stays.update(is_closed=True, unlogged_since=None)
        ),
        "monitor:next": Expect(PHYSICIAN, monitor, get=302),
        "monitor:undo": action(PHYSICIAN, [*monitor, verdict.pk]),
        "monitor:patient": Expect(clinical, patient, shows_patients=True),
        "monitor:review": action(PHYSICIAN, patient, seen | {"kind": "care_problem"}),
        "monitor:acknowledge": action(PHYSICIAN, patient, seen),
        "monitor:close": action(ADMIN, patient),
    }
