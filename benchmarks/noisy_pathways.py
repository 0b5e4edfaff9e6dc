"""How well `pathway --detail auto` finds the pathway beneath the noise. Part of `pathways_quality`."""

import gzip
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from lxml import etree

from benchmarks import random_processes as processes
from benchmarks.harness import Bench, report
from benchmarks.random_pathways import corrupted, noisy, random_pathway
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import Views
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.scores import score
from mining.engines.pathways.simulation import simulate
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway

FIRST_SEED = 3000  # The engine was developed on lower ones.
NOISE = 0.1


class Outcome(NamedTuple):
    fitting: Flags  # For each clean case.
    rejected: Flags  # For each corrupted case that the true model rejects.
    size: float  # The steps, over the true model's.


def automatic(log: EventLog) -> Pathway:
    views = Views(Miner(log, PathwayParameters()))
    return views.at(views.automatic)


def generated(bench: Bench) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + (4 if bench.quick else 40))
    logs = (noisy(heart_failure_log(510, seed), seed, NOISE) for seed in seeds[:10])
    scores = [score(automatic(log), heart_failure_pathway()) for log in logs]
    report("Heart failure, 10% noise: lowest Eff", min(each.efficacy for each in scores), at_least=1)
    report(
        "Heart failure, 10% noise: highest CfRU", max(each.understandability for each in scores), at_most=1.1
    )
    _report(f"{len(seeds)} random guarded pathways, 10% noise", [guarded(seed) for seed in seeds])
    seeds = seeds[: len(seeds) // 2]
    _report(f"{len(seeds)} nested processes, 10% noise", [nested(seed) for seed in seeds])
    _report(f"{len(seeds)} contest-like processes", [contest_like(seed) for seed in seeds])


def public(bench: Bench) -> None:
    for name in ("a12", "a22"):
        clean, log = (_read(bench, f"noisy/{name}f0n{share}.xes.gz") for share in ("00", "10"))
        traces, random = _traces(clean), Random(0)
        wrong = processes.log_of([processes.with_one_dropped(trace, random) for trace in traces])
        pathway = automatic(log)
        size = len(pathway.steps) / len(clean.activity.names)
        _report(
            f"{name}, 10% noise", [Outcome(align(pathway, clean).fits, ~align(pathway, wrong).fits, size)]
        )
    right = []
    for number in (2, 4, 7):
        pathway = automatic(_read(bench, f"pdc2019/train_{number}.xes.gz"))
        with gzip.open(bench.file(f"pdc2019/truth_{number}.xes.gz")) as file:
            cases = etree.parse(file).findall("{*}trace")
        traces = [
            [str(name.get("value")) for name in each.findall("{*}event/*[@key='concept:name']")]
            for each in cases
        ]
        allowed = [each.find("*[@key='pdc:isPos'][@value='true']") is not None for each in cases]
        right.append(align(pathway, processes.log_of(traces)).fits == allowed)
        report(f"Process Discovery Contest 2019, log {number}: right, of {len(cases)}", right[-1].sum())
    report("Process Discovery Contest 2019: classified rightly", 100 * np.mean(right), "%", at_least=97)


def guarded(seed: int, cases: int = 1000) -> Outcome:
    """Half have starts and ends, half one time."""
    true = random_pathway(seed, durations=seed % 2 == 0)
    pathway, fresh = (
        automatic(noisy(simulate(true, cases, seed), seed, NOISE)),
        simulate(true, 200, seed + 500),
    )
    wrong = corrupted(fresh, seed + 1)
    rejected = ~align(pathway, wrong).fits[~align(true, wrong).fits]
    return Outcome(align(pathway, fresh).fits, rejected, len(pathway.steps) / len(true.steps))


def nested(seed: int) -> Outcome:
    """32 or 42 steps, with nested parallel branches and loops."""
    process, random = processes.random_process(seed, 42 if seed % 2 else 32, processes.NESTED), Random(seed)
    traces = [
        processes.damaged(each, random) if random.random() < NOISE else each
        for each in process.traces(1000, random)
    ]
    wrong = [processes.with_one_dropped(each, random) for each in process.traces(150, random)]
    return _outcome(process, traces, wrong, random)


def contest_like(seed: int) -> Outcome:
    """Optional steps, inclusive choices and distant dependencies. Half have copies, half unfinished cases."""
    process = processes.random_process(seed, 40, processes.CONTEST, copies=5 * (seed // 2 % 2), exclusions=2)
    random, cut = Random(seed), 0.2 * (seed % 2)
    traces = [
        processes.unfinished(each, random) if random.random() < cut else each
        for each in process.traces(700, random)
    ]
    errors = (processes.with_one_dropped, processes.damaged)
    wrong = [random.choice(errors)(each, random) for each in process.traces(150, random)]
    return _outcome(process, traces, wrong + processes.Process(process.tree).traces(60, random), random)


def _outcome(
    process: processes.Process, traces: list[list[str]], wrong: list[list[str]], random: Random
) -> Outcome:
    pathway = automatic(processes.log_of(traces))
    fitting, passing = (
        align(pathway, processes.log_of(each)).fits for each in (process.traces(150, random), wrong)
    )
    return Outcome(
        fitting, ~passing[~process.allows(wrong)], len(pathway.steps) / len(process.pathway().steps)
    )


def _report(name: str, outcomes: Sequence[Outcome]) -> None:
    fitting, rejected, sizes = zip(*outcomes, strict=True)
    report(f"{name}: clean cases that fit", 100 * np.concatenate(fitting).mean(), "%", at_least=97)
    report("  corrupted cases that do not", 100 * np.concatenate(rejected).mean(), "%", at_least=92)
    report("  steps, over the true model's", float(np.mean(sizes)), "×", at_most=1.15)
    if len(outcomes) > 1:
        report("  on the worst: clean cases that fit", 100 * min(map(np.mean, fitting)), "%")
        report("  on the worst: corrupted cases that do not", 100 * min(map(np.mean, rejected)), "%")
        report("  on the worst: steps", max(sizes), "×")


def _read(bench: Bench, name: str) -> EventLog:
    return read_log(bench.file(name), ReadOptions()).log


def _traces(log: EventLog) -> list[list[str]]:
    return [[event.activity for event in log.events(case)] for case in range(log.case_count)]
