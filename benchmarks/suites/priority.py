"""Whether a ranking puts wrong care above untidy records, with no labels and nothing set for the log."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from benchmarks import simple_detectors
from benchmarks.harness import Bench, report
from benchmarks.shapes import with_vital_signs
from benchmarks.suites.detection import DETECTORS, OURS, PAPER, SEPSIS, Scores, with_priority
from benchmarks.units.catalogue import UNITS
from benchmarks.units.labelled import LabelledLog
from benchmarks.units.sepsis import hours_to_antibiotics, plant_faults
from mining.engines.anomaly.flagging import strongest
from mining.engines.anomaly.labels import LESSONS
from mining.engines.anomaly.priority.scoring import fit
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log

Ranking = Callable[[EventLog], Scores]


# Higher scores come first. The first ranking is the one held to the targets.
RANKINGS: dict[str, Ranking] = {
    "priority": with_priority,
    "score": DETECTORS[OURS],
    PAPER: DETECTORS[PAPER],
    "isolation forest": simple_detectors.isolation_forest,
}
FLAGGED_SHARE = 0.05
VERDICTS = 24
# Hours from sepsis triage to antibiotics, and how many of those who waited longer should be flagged.
LONG_WAITS = {23: 4, 6: 7, 4: None}


def run(bench: Bench) -> None:
    for name, unit in UNITS.items():
        logs = [unit.generate(seed) for seed in range(1 if bench.quick else 3)]
        compare(f"Synthetic {name}", logs, RANKINGS, precision=0.8, untidy=20)
        known = fmean([_precision(each, unit.oracle(each.log)) for each in logs])
        report(f"Synthetic {name}, average precision: an oracle with the rules", known, at_least=0.9)
        learning(f"Synthetic {name}", logs)
        default_flags(f"Synthetic {name}", logs, unit.generate(0, faulty=0).log)
    stroke = UNITS["stroke unit"].generate(0)
    watched = replace(stroke, log=with_vital_signs(stroke.log, every=4 * 60))
    compare("Synthetic stroke unit with vital signs", [watched], {"priority": with_priority}, precision=0.6)
    sepsis = read_log(bench.file(SEPSIS), ReadOptions()).log
    logs = [plant_faults(sepsis, seed) for seed in range(2 if bench.quick else 5)]
    compare("Planted Sepsis", logs, RANKINGS, precision=0.25)
    long_waits(sepsis, RANKINGS)


def compare(
    about: str,
    logs: Sequence[LabelledLog],
    rankings: Mapping[str, Ranking],
    precision: float | None = None,
    untidy: float | None = None,
) -> None:
    """Report each ranking's mean measures over the logs. `precision` and `untidy` are the first's targets."""
    kinds = sorted({kind for each in logs for kind in each.fault} - {""})
    for name, ranking in rankings.items():
        scored = [(each, ranking(each.log)) for each in logs]
        overall = fmean([_precision(*pair) for pair in scored])
        report(f"{about}, average precision: {name}", overall, at_least=precision)
        shares = [
            ((each.untidy != "") & (each.fault == ""))[_flagged(score)].mean() for each, score in scored
        ]
        report("  of the top 5%, merely untidy", 100 * fmean(shares), "%", at_most=untidy)
        for kind in kinds:
            report(f"  {kind} alone", fmean([_precision(*pair, kind) for pair in scored]))
        precision = untidy = None


def default_flags(about: str, logs: Sequence[LabelledLog], faultless: EventLog) -> None:
    """Report what flagging by strong deviation finds, where there are faults and where there are none."""
    report(
        f"{about}, with no faults: flagged",
        100 * strongest(with_priority(faultless)).mean(),
        "%",
        at_most=1.5,
    )
    flagged = np.concatenate([strongest(with_priority(it.log)) for it in logs])
    faulty = np.concatenate([it.fault != "" for it in logs])
    report("  with faults: faults that are flagged", 100 * flagged[faulty].mean(), "%")
    report("  flags that are faults", 100 * faulty[flagged].mean(), "%")


def learning(about: str, logs: Sequence[LabelledLog]) -> None:
    """Report what verdicts teach, from a simulated physician who cares for half the kinds of fault.

    The physician takes the queue from the top, either as it is reordered or as it first stood.
    """
    found: dict[str, list[tuple[float, float]]] = {"one by one": [], "all at once": []}
    for labelled, half in product(logs, (0, 1)):
        evidence = fit(labelled.log, DETECTORS[OURS](labelled.log)).evidence
        matters = np.isin(labelled.fault, sorted(set(labelled.fault) - {""})[half::2])
        before = evidence.priorities()
        for way, pairs in found.items():
            verdicts, after = dict[int, float](), before
            for _ in range(VERDICTS):
                queue = np.argsort(-(after if way == "one by one" else before), kind="stable").tolist()
                case = next(case for case in queue if case not in verdicts)
                verdicts[case] = LESSONS["care problem" if matters[case] else "justified deviation"]
                after = evidence.priorities(evidence.learn(verdicts))
            rest = np.delete(np.arange(len(before)), list(verdicts))
            if matters[rest].any():
                pairs.append((*(average_precision_score(matters[rest], it[rest]) for it in (before, after)),))
    for way, pairs in found.items():
        earlier, later = np.mean(pairs, axis=0)
        report(
            f"{about}, after {VERDICTS} verdicts {way}, average precision of the rest", later, at_least=0.75
        )
        report("  more than before them", later - earlier, at_least=0.1)


def long_waits(sepsis: EventLog, rankings: Mapping[str, Ranking]) -> None:
    """Report how many of the real long waits for antibiotics each ranking flags."""
    hours = hours_to_antibiotics(sepsis)
    for place, (name, ranking) in enumerate(rankings.items()):
        flagged = hours[_flagged(ranking(sepsis))]
        for limit, target in LONG_WAITS.items():
            report(
                f"Untouched Sepsis, top 5%, of {(hours > limit).sum()} who waited over {limit} h: {name}",
                (flagged > limit).sum(),
                at_least=None if place else target,
            )


def _precision(labelled: LabelledLog, score: Scores, kind: str | None = None) -> float:
    """Return the average precision for care faults, or for one kind among the cases with no other."""
    counted = np.isin(labelled.fault, ["", kind]) if kind else slice(None)
    return float(average_precision_score(labelled.fault[counted] != "", score[counted]))


def _flagged(score: Scores) -> NDArray[np.intp]:
    return np.argsort(-score, kind="stable")[: round(FLAGGED_SHARE * len(score))]
