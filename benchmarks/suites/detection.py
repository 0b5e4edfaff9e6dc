"""The context detector beside its peers: what each finds, whether reasons point at it, and at what cost."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, precision_recall_curve

from benchmarks import simple_detectors
from benchmarks.costs import command_cost
from benchmarks.harness import Bench, careweb, cpu_seconds, report
from benchmarks.lookalikes import lookalike
from mining.engines.anomaly.context.scoring import apply, fit
from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.anomaly.priority import scoring as priority
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log

Scores = NDArray[np.float64]
Kinds = NDArray[np.str_]  # Of each case; empty for one left untouched.
LabelledLog = tuple[EventLog, Kinds]
Measure = Callable[[NDArray[np.bool_], Scores], float]

SEPSIS, BPIC = "sepsis/sepsis.csv", "bpic2011/bpic2011_hospital.csv.gz"
OTHER_LOGS = {
    "Sepsis": SEPSIS,
    "helpdesk": "xes_dialects/helpdesk.xes.gz",
    "repairExample": "xes_dialects/03_repairExample.xes.gz",
    "patients": "patients/patients.csv",
}
OURS, PAPER = "context detector", "the paper's method"
DETECTORS: dict[str, Callable[[EventLog], Scores]] = {
    OURS: lambda log: fit(log).score,
    PAPER: lambda log: 1 - run_study(log, AnomalyParameters(method="paper"), sweep=False).normality,
    "isolation forest": simple_detectors.isolation_forest,
    "local outlier factor": simple_detectors.local_outlier_factor,
    "rarest directly-follows steps": simple_detectors.rarest_steps,
}


def run(bench: Bench) -> None:
    _planted_anomalies("the synthetic surgical ward", surgical_log(1000, 11))
    sepsis = [_read_labelled(bench, f"planted-sepsis-{number}") for number in (1, 2, 3)]
    found = _compare("Planted Sepsis, average precision", sepsis, average_precision_score, 0.55)
    report("  against the paper's method", found[OURS] / found[PAPER], "×", at_least=2.5)
    best_simple = max(value for name, value in found.items() if name not in (OURS, PAPER))
    report("  against the best simple peer", found[OURS] / best_simple, "×", at_least=1.4)
    shares = (10, 25, 40) if bench.quick else range(5, 50, 5)
    gama = [_read_labelled(bench, f"gama-sepsis-{share:02}") for share in shares]
    _compare(f"GAMA Sepsis, {len(gama)} files, best F1", gama, _best_f1, 0.6)
    if not bench.quick:
        bpic = [_read_labelled(bench, "planted-bpic2011-1")]
        found = _compare("Planted BPIC 2011, average precision", bpic, average_precision_score, 0.28)
        report("  against the paper's method", found[OURS] / found[PAPER], "×", at_least=2)
        for name, file in OTHER_LOGS.items():
            _planted_anomalies(name, _read(bench.file(file)))
    _speed(bench)


def _compare(
    about: str, logs: Sequence[LabelledLog], measure: Measure, target: float | None
) -> dict[str, float]:
    """Report each detector's mean measure over the logs.

    A kind of anomaly is measured by average precision, among its cases and the untouched.
    """
    scores = {name: [detector(log) for log, _ in logs] for name, detector in DETECTORS.items()}
    found = {}
    for name, each in scores.items():
        found[name] = float(
            np.mean([measure(kinds != "", s) for (_, kinds), s in zip(logs, each, strict=True)])
        )
        report(f"{about}: {name}", found[name], at_least=target if name == OURS else None)
    for kind in sorted({kind for _, kinds in logs for kind in kinds} - {""}):
        by_detector = {name: _precision_for(kind, logs, each) for name, each in scores.items()}
        ours = by_detector.pop(OURS)
        report(f"  {kind} alone, average precision (best peer {max(by_detector.values()):.2f})", ours)
    return found


def _precision_for(kind: str, logs: Sequence[LabelledLog], scores: Sequence[Scores]) -> float:
    values = []
    for (_, kinds), score in zip(logs, scores, strict=True):
        counted = np.isin(kinds, ["", kind])
        values.append(average_precision_score(kinds[counted] == kind, score[counted]))
    return float(np.mean(values))


def _planted_anomalies(name: str, log: EventLog) -> None:
    """Plant anomalies in a log, and report how many are caught and whether reasons point at them.

    A planted case is caught when it is among as many of the highest scores as there are planted cases.
    """
    planted = plant(log, 0.1, seed=11)
    kind_of = {it.case: it.kind for it in planted.plants}
    kinds = np.array([kind_of.get(case, "") for case in range(log.case_count)])
    _compare(f"Planted in {name}", [(planted.log, kinds)], average_precision_score, None)
    scored = fit(planted.log)
    highest = set(np.argsort(-scored.score)[: len(planted.plants)].tolist())
    caught = [it for it in planted.plants if it.case in highest]
    reasons = scored.reasons([it.case for it in caught])
    pointed = [bool(set(it.events) & set(told[0].events)) for it, told in zip(caught, reasons, strict=True)]
    report(
        f"  top reason at the planted spot, of {len(caught)} caught", 100 * np.mean(pointed), "%", at_least=80
    )


def _speed(bench: Bench) -> None:
    sepsis = _read(bench.file(SEPSIS))
    _compare_speeds("Sepsis", sepsis, repeats=5)
    if not bench.quick:
        _compare_speeds("BPIC 2011", _read(bench.file(BPIC)), repeats=2)
        _compare_speeds("100,000 cases like Sepsis", lookalike(sepsis, 100_000), repeats=1)
    for name, file in {"Sepsis": SEPSIS, **({} if bench.quick else {"BPIC 2011": BPIC})}.items():
        report(
            f"The whole detect command on {name}",
            cpu_seconds(partial(careweb, "detect", bench.file(file))),
            "s",
        )
    model, one = fit(sepsis).model, sepsis.take([0])
    report(
        "Scoring one new case with a fitted model", 1000 * cpu_seconds(lambda: apply(model, one), 20), "ms"
    )
    sizes = (1_000, 10_000) if bench.quick else (1_000, 10_000, 100_000)
    seconds = [cpu_seconds(partial(fit, lookalike(sepsis, size))) for size in sizes]
    for place, size in enumerate(sizes):
        report(f"Fitting and scoring {size:,} cases like Sepsis", seconds[place], "s")
        if place:
            report("  against a tenth of the cases", seconds[place] / seconds[place - 1], "×", at_most=13)
    if not bench.quick:
        report(
            "Peak memory of the detect command on 100,000",
            _peak_gb(lookalike(sepsis, 100_000)),
            "GB",
            at_most=2,
        )


def with_priority(log: EventLog) -> Scores:
    """Return the priority, as a default study finds it after the score."""
    return priority.fit(log, fit(log).score).evidence.priorities()


def _compare_speeds(about: str, log: EventLog, repeats: int) -> None:
    """Time each detector, on its own copy of the log so that none finds another's work cached."""
    seconds = {}
    for name, detector in DETECTORS.items():
        copies = (log.take(np.arange(log.case_count)) for _ in range(repeats))
        seconds[name] = min(cpu_seconds(partial(detector, copy)) for copy in copies)
        report(f"Scoring {about}: {name}", seconds[name], "s")
    copies = (log.take(np.arange(log.case_count)) for _ in range(repeats))
    both = min(cpu_seconds(partial(with_priority, copy)) for copy in copies)
    report(f"Scoring {about}: score and priority", both, "s")
    report("  their speed against isolation forest", seconds["isolation forest"] / both, "×", at_least=1)
    ours = seconds.pop(OURS)
    report("  speed against isolation forest", seconds["isolation forest"] / ours, "×", at_least=2)
    report("  speed against the fastest peer", min(seconds.values()) / ours, "×", at_least=2)


def _read_labelled(bench: Bench, name: str) -> LabelledLog:
    log = _read(bench.file(f"labelled/{name}.csv.gz"))
    labels = pl.read_csv(bench.file(f"labelled/{name}.labels.csv"), infer_schema=False).fill_null("")
    kind_of = dict(labels.select("case", "kind").iter_rows())
    return log, np.array([kind_of[case] for case in log.case_ids])


def _best_f1(anomalous: NDArray[np.bool_], score: Scores) -> float:
    precision, recall, _ = precision_recall_curve(anomalous, score)
    return float(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12)))


def _read(path: Path) -> EventLog:
    return read_log(path, ReadOptions()).log


def _peak_gb(log: EventLog) -> float:
    with tempfile.TemporaryDirectory() as folder:
        log_table(log).write_csv(file := Path(folder, "log.csv"))
        return command_cost("detect", file, "--out", Path(folder, "scores.csv")).megabytes / 1000
