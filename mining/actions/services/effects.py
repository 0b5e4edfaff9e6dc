"""An action's indicator, before and after."""

from collections.abc import Iterable
from functools import cache, partial

from careweb.accounts.models import Member
from mining.engines.indicators.before_after import Comparison, compare
from mining.indicators.services import readings
from mining.indicators.services.readings import Shown
from mining.models.actions import Action


def effect_on(shown: Shown, action: Action) -> Comparison | None:
    """Return the comparison, once the action is closed. It is exact, so researchers get none."""
    if not action.closed_on or shown.problem or shown.disclosure:
        return None
    return compare(shown.definition, shown.figures.series[shown.by], action.started_on, action.closed_on)


def with_effects(member: Member, actions: Iterable[Action]) -> list[tuple[Action, Comparison | None]]:
    shown = cache(partial(readings.shown_to, member))
    return [
        (it, effect_on(shown(it.indicator), it) if it.closed_on and it.indicator else None) for it in actions
    ]
