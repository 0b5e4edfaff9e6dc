from datetime import date

from mining.actions.services import actions
from mining.models.actions import Action
from tests.site.routes import ADMIN, PHYSICIAN, Expect, form_page
from tests.site.routes.indicators import indicator_of
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, YEAR


def open_action(ward, log=None, **given):
    usual = {"title": f"{PRIVATE} {MARKUP}", "cause": f"{PRIVATE} {MARKUP}", "owner": ward.physician}
    usual |= {"started_on": date(YEAR, 2, 10), "due_on": date(YEAR, 3, 1)}
    return actions.save(actor=ward.physician, action=Action(dataset=log or ward.log), **usual | given)


def action_of(ward):
    """One with a case and an indicator."""
    case = ward.log.cases.get(identifier=f"{IDENTIFIER}-17")
    action = open_action(ward, cases=[case], indicator=indicator_of(ward))
    actions.add_note(actor=ward.admin, action=action, text=f"{case.identifier} {MARKUP}")
    return action


def expectations(ward):
    roles, pk = ADMIN | PHYSICIAN, action_of(ward).pk
    return {
        "action:list": Expect(roles),
        "action:new": form_page(roles, [ward.log.pk], {"title": MARKUP}),
        "action:page": form_page(roles, [pk], {"text": MARKUP}, shows_patients=True),
        "action:change": form_page(roles, [pk], {"title": "Renamed"}, shows_patients=True),
    }
