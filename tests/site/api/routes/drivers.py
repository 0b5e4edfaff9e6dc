from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN
from tests.site.routes.indicators import indicator_of


def expectations(ward):
    pk = indicator_of(ward).pk
    return {
        "get pack": Call(EVERY_ROLE, [ward.log.pk]),
        "get indicator_drivers": Call(EVERY_ROLE, [pk]),
        "get driver_patients": Call(ADMIN | PHYSICIAN, [pk], shows_patients=True),
    }
