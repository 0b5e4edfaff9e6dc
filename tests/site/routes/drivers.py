from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN, Expect
from tests.site.routes.indicators import indicator_of


def expectations(ward):
    pk = indicator_of(ward).pk
    return {
        "pack": Expect(EVERY_ROLE),
        "indicator:drivers": Expect(EVERY_ROLE, [pk]),
        "indicator:driver_patients": Expect(ADMIN | PHYSICIAN, [pk], shows_patients=True),
    }
