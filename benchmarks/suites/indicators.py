"""How often control charts and drivers signal falsely, whether they find what is planted, and their speed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Bench, cpu_seconds, report
from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.drivers import Drivers, find_drivers
from mining.engines.indicators.factors import Known
from mining.engines.indicators.reading import Reading, read_chart
from mining.engines.indicators.series import series_of
from mining.engines.logs.event_log import EventLog
from mining.engines.synthetic.emergency import Arrivals, emergency_log

PAIR = {"after": {"activities": ["Triage"]}, "then": {"activities": ["Antibiotics"]}}
MEASURES = {
    "share": {"kind": "in_time", "within": 1} | PAIR,
    "time": {"kind": "time"} | PAIR,
    "count": {"kind": "count", "events": PAIR["then"]},
    "volume": {"kind": "volume"},
}
INDICATORS = {name: Indicator.checked({"measure": measure}) for name, measure in MEASURES.items()}
PLANTED: dict[str, Callable[[Arrivals], NDArray[np.float64]]] = {
    "hour": lambda it: 1 + 0.8 * ((it.hour >= 22) | (it.hour < 6)),
    "weekday": lambda it: 1 + 0.8 * (it.day % 7 > 4),
    "resource": lambda it: 1 + 0.8 * (it.team == 0),
    "age": lambda it: 1 + 0.8 * (it.age >= 80),
}
CASES = 1_000


def run(bench: Bench) -> None:
    seeds = range(20 if bench.quick else 200)
    stable = [emergency_log(CASES, seed) for seed in seeds]
    for name in INDICATORS:
        signalling = [any(it.signal for it in _chart(log, name).points) for log in stable]
        report(f"Stable years with any signal: {name}", 100 * np.mean(signalling), "%", at_most=14)
    # The method promises 5%, and 200 trials of that give up to 7.5%.
    with_driver = [any(it.is_significant for it in _drivers(log).tested) for log in stable]
    report("Logs with no driver in which one is found", 100 * np.mean(with_driver), "%", at_most=7.5)
    shifted = [
        emergency_log(CASES, seed, lambda it: np.where(it.day >= 244, 2.0, 1.0)) for seed in seeds[:50]
    ]
    for name in ("share", "time"):
        found = [_chart(log, name).trend == "worse" for log in shifted]
        report(
            f"The wait for the doctor doubles in September, read as worse: {name}", 100 * np.mean(found), "%"
        )
    for name, slowing in PLANTED.items():
        firsts = [_drivers(emergency_log(CASES, seed, slowing)).tested[0] for seed in seeds[:50]]
        found = [it.is_significant and it.factor.name == name for it in firsts]
        report(f"A planted driver comes first: {name}", 100 * np.mean(found), "%", at_least=90)
    large = emergency_log(
        10_000 if bench.quick else 100_000, 0, lambda it: np.prod([f(it) for f in PLANTED.values()], 0)
    )
    report(f"A chart of {large.case_count:,} cases", cpu_seconds(lambda: _chart(large, "share"), 2), "s")
    report("Their drivers", cpu_seconds(lambda: _drivers(large), 2), "s", at_most=2)


def _chart(log: EventLog, name: str) -> Reading:
    indicator = INDICATORS[name]
    evaluation = indicator.evaluate(LogCases(log, "UTC"))
    return read_chart(indicator, series_of(evaluation, indicator.measure.scale, indicator.by))


def _drivers(log: EventLog) -> Drivers:
    cases, indicator = LogCases(log, "UTC"), INDICATORS["share"]
    known = Known(log.activity.names, list(log.case_attributes))
    return find_drivers(indicator, indicator.evaluate(cases), cases, known)
