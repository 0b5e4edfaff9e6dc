"""Turns the weights of deviations into each case's priority, and lets verdicts change it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.priority.timeline import Floats
from mining.engines.logs.calendar_days import Ints

NOTABLE, CLEAR = 3, 6  # The weights from which a deviation is one of care: if it is flagged, and if not.
# The most that verdicts can change a weight, as a share of it. Raising more would crowd out unseen kinds.
RAISED, LOWERED = 0.25, 1.0
AS_STRONG = 0.6  # A verdict is about the reasons with this share of the strongest one's weight.
TIE_BREAK = 0.02  # Of cases with the same deviation, the more unusual comes first.
GIVING_WAY = 0.25
KEPT_APART = 0.25  # A weight that is moved for variety keeps this share of its distance from STRONG.
COMMON = 10  # Cases of a kind.
SCALED_FROM = 3_000  # Cases. In a larger log, a kind gives way by its share of them.
_APART = 1000.0  # More than twice any weight, so that one sort orders every kind.


class Evidence(NamedTuple):
    """All that a ranking needs. The first three have a row for each kind of deviation that a case has."""

    case: Ints  # In rising order, and within a case by falling weight.
    kind: Ints
    weight: Floats
    floor: Floats  # By case: its priority if it has no deviation.

    def priorities(self, lessons: Floats | None = None, *, varied: bool = True) -> Floats:
        """Return each case's priority. `lessons` come from `learn`.

        If `varied`, the top of the queue shows every common kind, until verdicts tell which of them matter.
        """
        lesson = np.zeros(len(self.kind)) if lessons is None else lessons[self.kind]
        weight = self.weight * (1 + lesson * np.where(lesson > 0, RAISED, LOWERED))
        weight += TIE_BREAK * self.floor[self.case]
        if varied:
            is_strong, limit = weight >= STRONG, STRONG + KEPT_APART * (weight - STRONG)
            key = self.kind * _APART - weight
            ranked = np.sort(key)
            ahead = np.searchsorted(ranked, key) - np.searchsorted(ranked, (self.kind - 0.5) * _APART)
            place = (ahead + 1) * min(1, SCALED_FROM / len(self.floor))
            # A weak deviation has nothing to give, or a common one would sink among the ordinary cases.
            weight -= (
                GIVING_WAY * np.log(place.clip(1)) * (1 - lesson.clip(0)) * ((weight - 3) / 4).clip(0, 1)
            )
            # The first cases of a common kind come early, since a verdict on one tells about many.
            is_clear = self.weight >= CLEAR
            alike = np.bincount(self.kind, is_clear)[self.kind].clip(1, COMMON)
            weight += is_clear * np.log(alike) / (ahead + 1) * (1 - np.abs(lesson))
            # Whether a deviation is strong does not depend on how many others are like it.
            weight = np.where(is_strong, np.maximum(weight, limit), np.minimum(weight, limit))
        priority = self.floor.copy()
        np.maximum.at(priority, self.case, weight)
        return priority.round(6)

    def learn(self, verdicts: Mapping[int, float]) -> Floats:
        """Return, from -1 to 1, how much each kind matters. Verdicts are `labels.LESSONS`, by case."""
        said, strongest = np.zeros((2, len(self.floor)))
        said[list(verdicts)] = list(verdicts.values())
        np.maximum.at(strongest, self.case, self.weight)
        share = self.weight / strongest[self.case]
        lesson = said[self.case] * np.where(share >= AS_STRONG, share**2, 0)
        kinds = self.kind.max(initial=-1) + 1
        # A kind that was found wrong in one case may be excused in another, so a care problem counts double.
        lesson *= 1 + (lesson > 0)
        net, total = (np.bincount(self.kind, it, kinds) for it in (lesson, np.abs(lesson)))
        return net / (total + np.where(net > 0, 2, 1))
