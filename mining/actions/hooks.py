"""What actions add to the features below them. `mining.features` finds these by name."""

from careweb.accounts.models import Member
from mining.actions import charts
from mining.actions.services import actions, effects
from mining.indicators.charts.control import Mark
from mining.indicators.services.readings import Shown
from mining.models.datasets import Case


def indicator_marks(member: Member, shown: Shown) -> list[Mark]:
    return charts.marks_on(member, [shown])[shown.indicator.pk]


def indicator_context(member: Member, shown: Shown) -> dict[str, object]:
    """List an indicator's actions under its chart."""
    if not actions.may_see(member, shown.indicator.dataset):
        return {}
    own = actions.actions_of(member).filter(indicator=shown.indicator)
    return {
        "action_rows": [(it, effects.effect_on(shown, it)) for it in own],
        "indicator_sections": ["actions/of_indicator.html"],
    }


def case_context(member: Member, case: Case) -> dict[str, object]:
    return {"case_actions": actions.actions_of(member).filter(cases=case)}
