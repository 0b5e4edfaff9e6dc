from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE


def expectations(ward):
    log = ward.log.pk
    return {
        "get steps": Call(EVERY_ROLE, [log]),
        "get activity_settings": Call(ADMIN, [log]),
        "post activity_settings": Call(ADMIN, [log], {"settings": {"repeats": "day"}}, status=202),
        "get activity_proposal": Call(ADMIN, [log]),
    }
