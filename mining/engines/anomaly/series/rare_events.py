"""Events that hardly any patient has. In a long stay, they put nothing around them out of order."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mining.engines.logs.activities.counts import distinct_by_name
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.spellings import near_duplicates

RARE = 0.05  # The share of cases up to which an activity or a result is rare.


def rarity_weight(as_rare: int, cases: int) -> float:
    """Weigh something by how many cases have anything as rare. Where many do, each says little."""
    return 2 + 2 * float(np.log(cases / max(as_rare, cases / 100))) if 2 * as_rare < cases else 0


class Rarity(NamedTuple):
    cases: int = 0
    # By activity: the cases that have it, and those that have any activity that is as rare.
    counts: Mapping[str, tuple[int, int]] = {}

    @classmethod
    def of(cls, log: EventLog) -> "Rarity":
        had = distinct_by_name(log.activity, log.case_of_event)
        rarest = np.sort(np.minimum.reduceat(had[log.activity.codes], log.offsets[:-1]))
        counts = zip(had.tolist(), np.searchsorted(rarest, had, "right").tolist(), strict=True)
        return cls(
            log.case_count, {name: it for name, it in zip(log.activity.names, counts, strict=True) if it[0]}
        )

    def events(self, log: EventLog) -> Iterator[tuple[int, int, float]]:
        """Yield each case's first event of each rare activity, how many cases had that, and its weight."""
        if not self.counts:
            return
        unseen = 0, next((as_rare for had, as_rare in self.counts.values() if had == 1), 0)
        counts = [self.counts.get(name, unseen) for name in log.activity.names]
        weights = np.array([rarity_weight(it, self.cases) * (had <= RARE * self.cases) for had, it in counts])
        if weights.any():
            known = dict.fromkeys(log.activity.names, 1) | {name: it[0] for name, it in self.counts.items()}
            misspelt = near_duplicates(known)
            weights *= [name not in misspelt for name in log.activity.names]
        events = np.flatnonzero(weights[log.activity.codes])
        pairs = log.case_of_event[events] * len(counts) + log.activity.codes[events]
        for event in events[np.unique(pairs, return_index=True)[1]].tolist():
            yield event, counts[log.activity.codes[event]][0], float(weights[log.activity.codes[event]])
