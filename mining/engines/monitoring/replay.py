"""The fitting of a monitor, and its backtest on past cases that it was not fitted on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from careweb.errors import Refusal
from mining.engines.anomaly.context import scoring
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.priority.model import Stakes
from mining.engines.anomaly.series.model import SeriesModel
from mining.engines.logs.date_only import with_dates_at_midnight
from mining.engines.logs.event_log import EventLog
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.calibration import allowance, calibrate, detector_peaks, peaks_of
from mining.engines.monitoring.causes import Cause
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.prefix_detector import PrefixDetector
from mining.engines.monitoring.prefixes import closes, while_open
from mining.engines.monitoring.priority_detector import PRIORITY, PriorityDetector
from mining.engines.monitoring.silence import usual_waits
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.model import Pathway
from mining.engines.progress import Progress, part_of, silent
from mining.engines.synthetic.planting import plant
from mining.engines.time_units import DAY, HOUR, SECOND

FOLDS = 5
MIN_CASES = 30
MAX_CASES, MAX_EVENTS = 5_000, 100_000  # Replayed.
MAX_PLANTED = 60  # A fold.
MAX_TITLES = 15
LEAD_EDGES = [1, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY]

History = list[tuple[int, Cause]]


def prepare(
    log: EventLog,
    model: Model | Stakes | None,
    pathway: Pathway | None,
    parameters: MonitorParameters,
    progress: Progress = silent,
) -> tuple[Assessor, dict[str, Any]]:
    """Fit and calibrate a monitor, and return it with a summary of its replay.

    `model` was fitted on `log`. So each case is replayed against another model, fitted on other cases.
    With stakes in its place, the monitor judges by priority, which it learns from the cases while open.
    """
    check_size(log)
    log, seed = while_open(log, set(parameters.closing)), parameters.seed
    if log.has_dates:  # As a stream has them.
        log = with_dates_at_midnight(log, log.timezone)
        log = log.take_events(np.lexsort((log.start, log.case_of_event)), log.offsets)
    tracker = Tracker(pathway) if pathway else None

    def assessor_for(cases: EventLog, fitted: Model | Stakes | None, progress: Progress) -> Assessor:
        detector: PriorityDetector | PrefixDetector | None
        if isinstance(fitted, Stakes):
            detector = PriorityDetector.of(cases, fitted)
        else:
            detector = PrefixDetector.of(fitted, cases, seed, progress) if fitted else None
        series = detector.model.series if detector else SeriesModel.of(cases)
        own = Tracker(pathway, series.series) if pathway and series.series else tracker
        return Assessor(detector, own, usual_waits(cases), timezone=log.timezone, series=series)

    folds, trials, peaks = _held_out(log, seed), [], []
    for done, fold in enumerate(folds):
        part = _staged(part_of(progress, 0.7 * done / len(folds), 0.7 * (done + 1) / len(folds)))
        rest, unseen = log.take(np.setdiff1d(np.arange(log.case_count), fold)), log.take(fold)
        fold_model = (
            scoring.fit(rest, seed, part_of(part, 0, 0.5), folds=2).model
            if isinstance(model, Model)
            else model
        )
        trials.append((assessor_for(rest, fold_model, part_of(part, 0.5, 1)), unseen))
        part(1, "")
        peaks += peaks_of(*trials[-1])
    assessor = assessor_for(log, model, part_of(progress, 0.7, 0.8))
    aspects = assessor.detector.aspects if assessor.detector else []
    thresholds = calibrate(peaks, aspects, parameters.share, parameters.every_departure)
    if isinstance(assessor.detector, PriorityDetector):
        # It may have learnt a rule that no stand-in did, so its own cases must keep to the share as well.
        own = detector_peaks(assessor, log.take(np.concatenate(folds)))
        own_peaks = [it._replace(detector=peak) for it, peak in zip(peaks, own, strict=True)]
        on_own = calibrate(own_peaks, aspects, parameters.share, parameters.every_departure)
        thresholds = max(thresholds, on_own, key=lambda it: it.detector[PRIORITY])

    histories, leads, caught = [], [], []
    for done, (trial, unseen) in enumerate(trials):
        progress(0.8 + 0.2 * done / len(trials), "Replaying past cases")
        trial = replace(trial, thresholds=thresholds)
        histories += (alerts := trial.history(unseen))
        leads += lead_times(unseen, alerts)
        calm = [case for case, history in enumerate(alerts) if not history][:MAX_PLANTED]
        if calm:
            planted = plant(unseen.take(calm), 1, seed)
            caught += [bool(it) for it in trial.history(planted.log.take(np.flatnonzero(planted.anomalous)))]
    summary = _summary(histories, leads, _cases_a_day(log))
    summary |= {"planted": len(caught), "caught": sum(caught)}
    closed = np.logical_or.reduceat(closes(log, set(parameters.closing)), log.offsets[:-1])
    summary["share_left_open"] = float(1 - closed.mean())
    summary["is_assured"] = allowance(len(peaks), parameters.share) > 0
    return replace(assessor, thresholds=thresholds), summary


def check_size(log: EventLog) -> None:
    if not log.has_times:
        raise Refusal("A monitor learns from times, and this log has only the order of its events.")
    if log.case_count < MIN_CASES:
        raise Refusal(f"A replay needs at least {MIN_CASES} past cases, and there are {log.case_count}.")


def lead_times(log: EventLog, histories: Sequence[History]) -> list[int]:
    """Return, for each case that alerts, the time from its first alert to its end."""
    ends = np.maximum.reduceat(log.finish, log.offsets[:-1]).tolist()
    return [max(end - history[0][0], 0) for end, history in zip(ends, histories, strict=True) if history]


def _staged(progress: Progress) -> Progress:
    return lambda share, stage: progress(share, "Fitting the models for the replay")


def _held_out(log: EventLog, seed: int) -> list[np.ndarray]:
    """Return the folds to replay: every case of a small log, or a sample of a large one."""
    order = np.random.default_rng(seed).permutation(log.case_count)
    affordable = int((np.cumsum(log.lengths[order]) <= MAX_EVENTS).sum())
    sample = order[: min(max(affordable, MIN_CASES), MAX_CASES)]
    return np.array_split(sample, -(-len(sample) * FOLDS // log.case_count))


def _cases_a_day(log: EventLog) -> float:
    """Return the arrival rate over the middle of the log's period, which a mistyped year cannot stretch."""
    early, late = np.quantile(log.start[log.offsets[:-1]], [0.05, 0.95])
    return float(log.case_count / max((late - early) / 0.9 / DAY, 1))


def _summary(histories: Sequence[History], leads: list[int], cases_a_day: float) -> dict[str, Any]:
    causes = [cause for history in histories for _, cause in history]
    cases_by_title = Counter(it for history in histories for it in {(c.title, c.source) for _, c in history})
    commonest = sorted(cases_by_title.items(), key=lambda item: (-item[1], item[0]))[:MAX_TITLES]
    return {
        "cases": len(histories),
        "alerting": len(leads),
        "alerts": len(causes),
        "cases_a_day": cases_a_day,
        "alerts_a_day": len(causes) / len(histories) * cases_a_day,
        "by_source": dict(Counter(source for it in histories for source in {c.source for _, c in it})),
        "titles": [[*title, cases] for title, cases in commonest],
        "before_end": sum(lead > 0 for lead in leads),
        "median_lead_seconds": float(np.median(leads)) / SECOND if leads else None,
        "lead_bins": np.histogram(leads, [-np.inf, *LEAD_EDGES, np.inf])[0].tolist(),
    }
