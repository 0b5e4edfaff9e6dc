from tests.site.api.routes import Call
from tests.site.monitoring import alerting_stay, configured
from tests.site.routes import ADMIN, PHYSICIAN


def expectations(ward):
    stay = alerting_stay(ward)
    found, monitor, clinical = stay.monitor, [stay.monitor_id], ADMIN | PHYSICIAN
    unused = configured(ward, found.dataset, pathway=found.pathway)
    settings = {"name": "Another", "pathway": found.pathway.pathway_id}
    event = {"case": "A-1", "activity": "Triage", "start": "2024-03-01T08:00"}
    return {
        "get monitors": Call(clinical),
        "post monitors": Call(ADMIN, body=settings | {"log": found.dataset_id}, foreign_body=True),
        "get monitor": Call(clinical, monitor),
        "put monitor": Call(ADMIN, monitor, settings),
        "patch monitor": Call(ADMIN, monitor, {"name": "Renamed"}),
        "delete monitor": Call(ADMIN, [unused.pk]),
        "post monitor_switch": Call(ADMIN, monitor, {"on": False}, status=204),
        "post monitor_join": Call(ADMIN, monitor, {"close_all": True}, status=204),
        "post monitor_events": Call(ADMIN, monitor, event, shows_patients=True, status=200),
        "get monitor_patients": Call(clinical, monitor, shows_patients=True),
        "get monitor_patient": Call(clinical, [*monitor, stay.case.pseudonym], shows_patients=True),
        "get monitor_alerts": Call(clinical, monitor, shows_patients=True),
        "post acknowledge_alert": Call(PHYSICIAN, [stay.alerts.first().pk], shows_patients=True, status=204),
    }
