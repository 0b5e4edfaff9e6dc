from datetime import date

from mining.indicators.services import indicators
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN
from tests.site.routes.indicators import indicator_of
from tests.site.ward import PRIVATE


def expectations(ward):
    indicator, log, named = indicator_of(ward), ward.log.pk, ADMIN | PHYSICIAN
    indicators.mark_change(actor=ward.admin, indicator=indicator, day=date(1987, 6, 1), note=PRIVATE)
    pk, body = indicator.pk, {"definition": {"measure": {"kind": "stay"}}}
    return {
        "get all_indicators": Call(EVERY_ROLE),
        "get indicators": Call(EVERY_ROLE, [log]),
        "post indicators": Call(EVERY_ROLE, [log], body),
        "post indicator_preview": Call(EVERY_ROLE, [log], body, status=200, writes=False),
        "get suggested_indicators": Call(EVERY_ROLE, [log]),
        "get indicator": Call(EVERY_ROLE, [pk]),
        "put indicator": Call(EVERY_ROLE, [pk], body),
        "delete indicator": Call(EVERY_ROLE, [pk]),
        "post indicator_changes": Call(named, [pk], {"day": "1987-07-01"}),
        "delete indicator_change": Call(named, [pk, "1987-06-01"]),
        "get indicator_patients": Call(named, [pk], shows_patients=True),
        "get indicator_export": Call(named, [pk], shows_patients=True),
        "post indicator_review": Call(named, [pk], {"count": 3}, status=200),
    }
