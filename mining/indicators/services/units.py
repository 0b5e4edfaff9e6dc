"""Units, such as teams, compared on their share of an indicator's misses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mining.engines import words
from mining.engines.indicators.factors import Factor
from mining.engines.indicators.funnel import funnel
from mining.engines.indicators.published import two_digits
from mining.engines.logs.activities import hints
from mining.indicators.services.drivers import Analysis, Rate, key_of


@dataclass(frozen=True)
class Funnel:
    key: str
    title: str
    offered: Mapping[str, str]  # The title of each factor that can be the unit, by its key.
    centre: float
    units: Sequence[tuple[Rate, int]]  # With 1 if it is above the outer limit, and -1 if it is below.
    left_out: int  # Units that cannot be drawn, since they have a small count.

    @property
    def sentence(self) -> str:
        sides = {
            "More misses than chance explains": [it.label for it, side in self.units if side > 0],
            "Fewer misses than chance explains": [it.label for it, side in self.units if side < 0],
        }
        found = " ".join(f"{text}: {words.listed(names, 8)}." for text, names in sides.items() if names)
        return found or "None differs from the overall share by more than chance explains."


def funnel_of(analysis: Analysis, key: str = "") -> Funnel | None:
    """Compare the levels of the factor with this key. By default, the unit is the team."""
    found = analysis.found
    if not found.factors or found.is_miss.all() or not found.is_miss.any():
        return None
    factors = {key_of(it): it for it in found.factors}
    factor = factors.get(key) or min(factors.values(), key=_unlike_a_team)
    every = [
        (analysis.rate(it.level, it.label, it.patients, it.misses), it.side)
        for it in funnel(factor, found.is_miss)
    ]
    units = sorted((it for it in every if it[0].patients), key=lambda it: (it[0].patients, it[0].place))
    centre = float(found.is_miss.mean())
    if analysis.disclosure:
        if not (rounded := analysis.overall.share):
            return None
        centre = two_digits(rounded)
    offered = {name: it.title for name, it in factors.items()}
    left_out = sum(rate.share is None for rate, _ in every)
    return Funnel(key_of(factor), factor.title, offered, centre, units, left_out)


def _unlike_a_team(factor: Factor) -> int:
    is_attribute = factor.kind in ("attribute", "event_attribute") and factor.numbers is None
    is_attribute = is_attribute and not hints.hints(hints.OF_AN_AMOUNT, factor.name)
    is_team = is_attribute and hints.hints(hints.TEAM, factor.name)
    return [is_team, factor.kind == "resource", is_attribute, True].index(True)
