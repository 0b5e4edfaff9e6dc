from mining.actions.services import actions
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, PHYSICIAN
from tests.site.routes.actions import action_of


def expectations(ward):
    roles, action, closed = ADMIN | PHYSICIAN, action_of(ward), action_of(ward)
    actions.close(actor=ward.admin, action=closed)
    return {
        "get actions": Call(roles, shows_patients=True),
        "post actions_of_log": Call(roles, [ward.log.pk], {"title": "Teach", "due_on": "2999-01-01"}),
        "get action": Call(roles, [closed.pk], shows_patients=True),
        "patch action": Call(roles, [action.pk], {"cause": "Another"}),
        "post action_notes": Call(roles, [action.pk], {"text": "Asked the ward"}),
        "put action_closed": Call(roles, [action.pk], {}),
        "delete action_closed": Call(roles, [closed.pk]),
    }
