"""The context detector, for cases that have not ended.

Its network reads both ways, and would miss the rest of an open case. So it is trained again on prefixes,
where stopping anywhere is ordinary, even partway through an instant. Each new event then also sheds light on
those before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mining.engines.anomaly.context.encoding import DETAILS, EncodedLog, Floats, Ints
from mining.engines.anomaly.context.evidence import LogEvidence
from mining.engines.anomaly.context.explanation import explain
from mining.engines.anomaly.context.features import gap_before
from mining.engines.anomaly.context.fold_models import MAX_TRAINING_EVENTS, fit_fold_models
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.series.steps import Steps
from mining.engines.logs.event_log import EventLog
from mining.engines.monitoring.causes import Cause
from mining.engines.monitoring.prefixes import arrival_order, checkpoints, prefixes
from mining.engines.progress import Progress, silent

ORDER = ("order", "extra", "lacking")  # The aspects that the network judges. The others are details.
# Each of these is a cause apart from the event's place.
INDEPENDENT_ASPECTS = ("number", "result", "resource", "duration")
PREMATURE = "apart"  # That an event is alone in its instant. The others may be on their way.
FOLDS = 3
PREFIXES_PER_CASE = 18
MAX_CAUSES = 8
NEAR = 2  # One misplaced event upsets this many on either side.
# A longer case has more chances to surprise, so its order must surprise more.
LENGTH_PENALTY, SHORT = 0.7, 5


@dataclass(frozen=True, eq=False)
class PrefixDetector:
    model: Model  # Its fold models have learnt from prefixes.

    @classmethod
    def of(cls, model: Model, log: EventLog, seed: int, progress: Progress = silent) -> "PrefixDetector":
        """Train a detector's networks again on prefixes. `log` holds the cases that `model` was fitted on."""
        log = Steps.of(log, model.names.firsts).log
        case, length = checkpoints(log, within_instants=True)
        drawn = np.random.default_rng(seed).permutation(len(case))[: PREFIXES_PER_CASE * log.case_count]
        # No more would be learnt from.
        drawn = np.sort(drawn[np.cumsum(length[drawn]) - length[drawn] < MAX_TRAINING_EVENTS])
        encoded = EncodedLog.of(
            prefixes(log, case[drawn], length[drawn], arrival_order(log, seed)), model.names
        )
        fold = np.unique(case[drawn], return_inverse=True)[1] % FOLDS
        # Prefixes repeat one another. With more passes the network would learn them by heart.
        fold_models = fit_fold_models(
            encoded, model.classes, np.arange(len(drawn)), fold, seed, progress, epochs=1
        )
        return cls(replace(model, fold_models=fold_models))

    @property
    def aspects(self) -> list[str]:
        return [*ORDER, *(name for name in DETAILS if name != PREMATURE)]

    @property
    def activities(self) -> Sequence[str]:
        return self.model.names.activities

    @property
    def firsts(self) -> Sequence[str]:
        """The activities of which it sees only the first event. Its methods take a log of such `Steps`."""
        return self.model.names.firsts

    def peaks(self, log: EventLog) -> Floats:
        """Return the peak evidence by [case, aspect], even partway through an instant."""
        peaks = np.full((log.case_count, len(self.aspects)), -np.inf)
        for case, _, table in self._at_each_checkpoint(log, arrival_order(log, 0)):
            peaks[case] = np.maximum(peaks[case], table.max(axis=0))
        return peaks

    def causes(self, log: EventLog, thresholds: Mapping[str, float]) -> tuple[list[list[Cause]], Floats]:
        """Return each case's causes, and how far it has come above its thresholds, or stayed below them.

        What has once passed its threshold stands, as it was first worded, until the events themselves change.
        """
        aspects, found = self.aspects, [list[Cause]() for _ in range(log.case_count)]
        threshold = np.array([thresholds[aspect] for aspect in aspects])
        height = np.full(log.case_count, -np.inf)
        reported: list[list[tuple[str, int]]] = [[] for _ in found]
        for case, length, table in self._at_each_checkpoint(log):
            above = table - threshold
            height[case] = max(height[case], above.max())
            places, columns = np.nonzero(above > 0)
            for spot in np.argsort(-above[places, columns], kind="stable").tolist():
                aspect, place = aspects[columns[spot]], int(places[spot])
                if len(reported[case]) < MAX_CAUSES and _is_new(aspect, place, reported[case]):
                    reported[case].append((aspect, place))
                    found[case].append(self._cause(prefixes(log, *_one(case, length)), aspect, place))
        return found, height

    def _at_each_checkpoint(
        self, log: EventLog, order: Ints | None = None
    ) -> Iterator[tuple[int, int, Floats]]:
        """Yield the case, its length then, and its evidence by [event, aspect]."""
        case, length = checkpoints(log, within_instants=order is not None)
        batch = np.cumsum(length) // 100_000
        for part in np.split(np.arange(len(case)), np.flatnonzero(np.diff(batch)) + 1):
            prefix_log = prefixes(log, case[part], length[part], order)
            table, offsets = self._table(self._evaluate(prefix_log)), prefix_log.offsets.tolist()
            for one, begin, end in zip(case[part].tolist(), offsets, offsets[1:], strict=False):
                yield one, end - begin, table[begin:end]

    def _evaluate(self, log: EventLog) -> LogEvidence:
        return self.model.scorer.evaluate(EncodedLog.of(log, self.model.names))

    def _table(self, evidence: LogEvidence) -> Floats:
        """Return the evidence by [event, aspect]. The gap after a case's last event is left out."""
        encoded, flow, details = evidence
        penalty, before = LENGTH_PENALTY * np.log(encoded.lengths + SHORT), gap_before(encoded)
        of_order = flow.evidence[before] - penalty[encoded.case_of_event], flow.extra, flow.missing[before]
        return np.column_stack([*of_order, np.delete(details.evidence, DETAILS.index(PREMATURE), axis=1)])

    def _cause(self, prefix_log: EventLog, aspect: str, place: int) -> Cause:
        """Word one spot's evidence. The detector words its strongest, so it is shown no other."""
        encoded, flow, details = self._evaluate(prefix_log)
        at_gaps, odds = np.full_like(flow.evidence, -np.inf), np.zeros_like(details.odds)
        if aspect in ORDER:
            at_gaps[place] = max(flow.evidence[place], 0)
        else:
            odds[place, DETAILS.index(aspect)] = details.odds[place, DETAILS.index(aspect)]
        spot = LogEvidence(encoded, flow._replace(evidence=at_gaps), details._replace(odds=odds))
        reason = explain(self.model, prefix_log, spot, ongoing=True)[0][0]
        known = max(
            prefix_log.start[-1],
            prefix_log.finish[place] if aspect in INDEPENDENT_ASPECTS else prefix_log.start[place],
        )
        anchor = int(prefix_log.start[reason.events[0]])
        return Cause(
            "detector", reason.title, reason.text, anchor, int(known), reason.events, aspect in ORDER
        )


def _is_new(aspect: str, place: int, reported: list[tuple[str, int]]) -> bool:
    if aspect in INDEPENDENT_ASPECTS:
        return (aspect, place) not in reported
    # All that follows a delay is late because of it.
    near = np.inf if aspect == "elapsed" else NEAR
    return not any(abs(place - at) <= near for other, at in reported if other not in INDEPENDENT_ASPECTS)


def _one(case: int, length: int) -> tuple[Ints, Ints]:
    return np.array([case]), np.array([length])
