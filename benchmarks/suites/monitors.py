"""Live alerts: how many ordinary cases alert, how many anomalies are caught and how early, and how fast."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
import polars as pl

from benchmarks.harness import Bench, report
from benchmarks.site import streaming
from mining.engines.anomaly.context.scoring import fit
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.prefixes import likely_closing, while_open
from mining.engines.monitoring.replay import lead_times, prepare
from mining.engines.monitoring.stream import CaseTimeline
from mining.engines.synthetic.planting import KINDS, plant
from mining.engines.time_units import HOUR

PARTS = 3


def run(bench: Bench) -> None:
    sepsis = read_log(bench.file("sepsis/sepsis.csv"), ReadOptions()).log
    # As the form suggests, a case closes at its release. A return months later would flatter the lead times.
    closing = likely_closing(sepsis)
    _on_unseen_cases(while_open(sepsis, closing), 1 if bench.quick else PARTS)
    if not bench.quick:
        by_date = np.argsort(sepsis.start[sepsis.offsets[:-1]], kind="stable")
        earlier, later = np.split(by_date, [2 * len(by_date) // 3])
        stays = while_open(sepsis, closing)
        alerting = _ever_alerts(_assessor(stays.take(earlier)), stays.take(later))
        report("Untouched cases of the last third, fitted on the earlier ones", 100 * np.mean(alerting), "%")
        _on_independent_anomalies(bench)
    streaming.measure(sepsis, (100, 1000) if bench.quick else (100, 5000), 30 if bench.quick else 200)
    streaming.long_stay(50 if bench.quick else 200)


def _assessor(log: EventLog) -> Assessor:
    return prepare(log, fit(log).model, None, MonitorParameters())[0]


def _on_unseen_cases(log: EventLog, parts: int) -> None:
    part = np.random.default_rng(1).permutation(log.case_count) % PARTS
    alerting, leads, caught = [], [], []
    for one in range(parts):
        assessor, unseen = (
            _assessor(log.take(np.flatnonzero(part != one))),
            log.take(np.flatnonzero(part == one)),
        )
        alerting += _ever_alerts(assessor, unseen)
        planted = plant(unseen, 1, 100 + one)
        changed = planted.log.take([it.case for it in planted.plants])
        histories = assessor.history(changed)
        caught += [(it.kind, bool(history)) for it, history in zip(planted.plants, histories, strict=True)]
        leads += lead_times(changed, histories)
    report(
        f"Untouched, unseen Sepsis cases that ever alert, of {len(alerting):,}",
        100 * np.mean(alerting),
        "%",
        at_most=5,
    )
    report("Cases with a planted anomaly that alert", 100 * np.mean([hit for _, hit in caught]), "%")
    for kind in KINDS:
        report(f"  {kind}", 100 * np.mean([hit for its, hit in caught if its == kind]), "%")
    report(
        "Of those caught, the share that alert before the case's end", 100 * np.mean(np.array(leads) > 0), "%"
    )
    report("Median time from the first alert to the case's end", float(np.median(leads)) / HOUR, "h")


def _on_independent_anomalies(bench: Bench) -> None:
    alerting, caught = list[bool](), list[bool]()
    for number in (1, 2, 3):
        log = read_log(bench.file(f"labelled/planted-sepsis-{number}.csv.gz"), ReadOptions()).log
        labels = pl.read_csv(bench.file(f"labelled/planted-sepsis-{number}.labels.csv"))
        anomalous = np.isin(log.case_ids, labels.filter(anomalous=1)["case"].to_list())
        untouched = np.flatnonzero(~anomalous)
        assessor = _assessor(log.take(untouched[untouched % PARTS > 0]))
        alerting += map(bool, assessor.history(log.take(untouched[untouched % PARTS == 0])))
        caught += map(bool, assessor.history(log.take(np.flatnonzero(anomalous))))
    report("Sepsis as another script corrupted it: untouched cases that alert", 100 * np.mean(alerting), "%")
    report("Sepsis as another script corrupted it: anomalies caught", 100 * np.mean(caught), "%")


def _ever_alerts(assessor: Assessor, log: EventLog) -> list[bool]:
    """Return whether each case alerts after any event or at any deadline. Tied events come shuffled."""
    random, alerting = Random(0), []
    for case in range(log.case_count):
        events = sorted(log.events(case), key=lambda event: (event.start, random.random()))
        found = assessor.assess([CaseTimeline(so_far) for so_far in _prefixes(events)], events[0].start)
        # Each deadline is missed if it falls before the next event.
        missed = (
            it.next_look and it.next_look <= event.start for it, event in zip(found, events[1:], strict=False)
        )
        alerting.append(any(it.causes for it in found) or any(missed))
    return alerting


def _prefixes(events: Sequence[Event]) -> Iterator[list[Event]]:
    for count in range(1, len(events) + 1):
        yield EventLog.of({"": events[:count]}).events(0)
