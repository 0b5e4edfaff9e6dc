"""Live alerts on care faults, by score and by priority: which unseen cases alert, and how early."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.harness import Bench, report
from benchmarks.units.catalogue import UNITS
from benchmarks.units.labelled import LabelledLog
from benchmarks.units.sepsis import plant_faults
from mining.engines.anomaly.context.scoring import fit
from mining.engines.anomaly.priority.model import Stakes
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.prefixes import likely_closing
from mining.engines.monitoring.replay import prepare
from mining.engines.monitoring.stream import timeline_at
from mining.engines.time_units import DAY, HOUR

RANKINGS = ("score", "priority", "priority with no attributes sent")
Trial = tuple[EventLog, LabelledLog]  # The past cases, and the unseen ones.


def run(bench: Bench) -> None:
    for name, unit in list(UNITS.items())[: 1 if bench.quick else None]:
        compare(name, [(unit.generate(0).log, unit.generate(1))], ("priority",) if bench.quick else RANKINGS)
    if not bench.quick:
        compare("Sepsis", sepsis_trials(read_log(bench.file("sepsis/sepsis.csv"), ReadOptions()).log))


def sepsis_trials(sepsis: EventLog) -> list[Trial]:
    """Learn from two thirds of the untouched log, and watch the rest with faults planted, three times."""
    planted, part = plant_faults(sepsis), np.random.default_rng(1).permutation(sepsis.case_count) % 3
    return [
        (
            sepsis.take(np.flatnonzero(part != one)),
            LabelledLog(planted.log.take(unseen), planted.fault[unseen], planted.untidy[unseen]),
        )
        for one in range(3)
        for unseen in [np.flatnonzero(part == one)]
    ]


def compare(name: str, trials: Sequence[Trial], rankings: Sequence[str] = RANKINGS) -> None:
    leads: dict[str, list[float]] = {ranking: [] for ranking in rankings}
    for past, unseen in trials:
        parameters, assessors = MonitorParameters(closing=likely_closing(past)), dict[bool, Assessor]()
        for ranking in rankings:
            if (by_score := ranking == "score") not in assessors:
                assessors[by_score] = prepare(
                    past, fit(past).model if by_score else Stakes(), None, parameters
                )[0]
            log = unseen.log if ranking == "priority" else replace(unseen.log, case_attributes={})
            leads[ranking] += _leads(assessors[by_score], log, parameters.closing)
    is_fault = np.concatenate([it.fault != "" for _, it in trials])
    is_untidy = np.concatenate([it.untidy != "" for _, it in trials]) & ~is_fault
    for ranking, own in leads.items():
        lead, about = np.array(own), f"{name}, by {ranking}"
        alerts, early = ~np.isnan(lead), lead[is_fault & (lead > 0)]
        report(f"{about}: care faults that alert, of {is_fault.sum()}", 100 * alerts[is_fault].mean(), "%")
        report("  before the case ends", 100 * len(early) / is_fault.sum(), "%")
        report("  median time before", float(np.median(early)) / HOUR if len(early) else 0, "h")
        report("  untidy cases that alert", 100 * alerts[is_untidy].mean(), "%")
        report("  ordinary cases that alert", 100 * alerts[~is_fault & ~is_untidy].mean(), "%", at_most=5)


def _leads(assessor: Assessor, log: EventLog, closing: Sequence[str]) -> list[float]:
    """Return the time from each case's first alert to its closing, or NaN."""
    now, cases = int(log.start.max()) + 365 * DAY, []
    for case in range(log.case_count):
        events, attributes = log.events(case), {name: it[case] for name, it in log.case_attributes.items()}
        cases.append(timeline_at(events, closing, events[-1].start, now)._replace(attributes=attributes))
    silences = replace(assessor, detector=None).history(
        EventLog.of({str(number): case.events for number, case in enumerate(cases)})
    )
    leads = []
    for timeline, found, history in zip(cases, assessor.assess(cases, now), silences, strict=True):
        times = [*(it.since for it in (*found.causes, *found.ended)), *(time for time, _ in history)]
        leads.append(max(timeline.events[-1].start - min(times), 0) if times else np.nan)
    return leads
