"""How good inferred pathways are: the paper's experiment, random pathways, noise, and Sepsis."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import noisy_pathways
from benchmarks.harness import Bench, peer, report
from benchmarks.random_pathways import corrupted, random_pathway
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters, infer
from mining.engines.pathways.discovery.simplification import Views, at_detail
from mining.engines.pathways.formats.pnml import to_pnml
from mining.engines.pathways.model import END, START, Node, Pathway, Transition, TransitionSource
from mining.engines.pathways.scores import patterns, score
from mining.engines.pathways.simulation import simulate
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway

PEER = "pathways_pm4py.py"
SEPSIS_DETAIL = 2
FIRST_RANDOM_SEED = 1000  # The engine was developed on lower ones.


def run(bench: Bench) -> None:
    with TemporaryDirectory() as folder:
        _heart_failure(bench, Path(folder))
        _random_pathways(bench)
        noisy_pathways.generated(bench)
        noisy_pathways.public(bench)
        _sepsis(bench, Path(folder))


def _heart_failure(bench: Bench, folder: Path) -> None:
    original, logs = heart_failure_pathway(), [heart_failure_log(510, seed) for seed in range(10)]
    ours = [score(infer(log), original) for log in logs]
    report("Heart failure: workflow patterns in the original", len(patterns(original)), at_least=15)
    report("Heart failure, 10 seeds: lowest Eff, guards included", min(s.efficacy for s in ours), at_least=1)
    report("Heart failure, 10 seeds: highest CfRU", max(s.understandability for s in ours), at_most=1.1)
    paths = [folder / f"{seed}.csv" for seed in range(1 if bench.quick else 10)]
    for path, log in zip(paths, logs, strict=False):
        log_table(log).write_csv(path)
    theirs = defaultdict(list)
    for found in peer(PEER, "discover", "alpha,heuristics,inductive", *paths):
        theirs[found["miner"]].append(score(_from_net(found["net"]), original, with_guards=False))
    for miner, scores in theirs.items():
        report(f"  pm4py {miner}: mean Eff, excused the guards", fmean(s.efficacy for s in scores))
        report(f"  pm4py {miner}: mean CfRU", fmean(s.understandability for s in scores))


def _random_pathways(bench: Bench) -> None:
    """Report how well pathways inferred from simulated logs accept fresh cases and reject corrupted ones.

    Half have starts and ends, half one time. A corrupted case counts if the true pathway rejects it.
    """
    count, fitting, rejected = 12 if bench.quick else 100, [], []
    for seed in range(FIRST_RANDOM_SEED, FIRST_RANDOM_SEED + count):
        original = random_pathway(seed, durations=seed % 2 == 0)
        inferred, fresh = infer(simulate(original, 1000, seed)), simulate(original, 200, seed + count)
        wrong = corrupted(fresh, seed)
        fitting.append(align(inferred, fresh).fits)
        rejected.append(~align(inferred, wrong).fits[~align(original, wrong).fits])
    for what, outcomes in (("fresh cases that fit", fitting), ("corrupted cases that do not", rejected)):
        report(f"{count} random pathways: {what}", 100 * np.concatenate(outcomes).mean(), "%", at_least=99)
        report("  on the worst pathway", 100 * min(each.mean() for each in outcomes), "%")


def _sepsis(bench: Bench, folder: Path) -> None:
    path = bench.file("sepsis/sepsis.xes.gz")
    log, model = read_log(path, ReadOptions()).log, folder / "sepsis.pnml"
    view = at_detail(Miner(log, PathwayParameters()), SEPSIS_DETAIL)
    report(f"Sepsis, detail {SEPSIS_DETAIL}: nodes", len(view.nodes), at_most=40)
    folds = np.arange(log.case_count) % 5
    miners = [Miner(log.take(np.flatnonzero(folds != fold)), PathwayParameters()) for fold in range(5)]
    for detail in range(SEPSIS_DETAIL, 8):
        held_out = (
            align(at_detail(m, detail), log.take(np.flatnonzero(folds == f))) for f, m in enumerate(miners)
        )
        report(
            f"Sepsis, detail {detail}: unseen cases that fit, 5 folds",
            100 * np.mean([a.fits.mean() for a in held_out]),
            "%",
        )
    if bench.quick:
        return
    views, automatic = Views(Miner(log, PathwayParameters())), folder / "automatic.pnml"
    model.write_bytes(to_pnml(view))
    automatic.write_bytes(to_pnml(views.at(views.automatic)))
    ours, opening, theirs = (peer(PEER, "score", path, each, "f1") for each in (model, automatic, "split"))
    for name, scores in (
        (f"detail {SEPSIS_DETAIL}", ours),
        ("detail auto", opening),
        ("Split Miner", theirs),
    ):
        for measure in ("fitness", "precision", "f1"):
            report(f"Sepsis in file order, scored by pm4py, {name}: {measure}", scores[measure])
    report("Sepsis: F1 above Split Miner's", ours["f1"] - theirs["f1"], at_least=0.02)


def _from_net(net: dict[str, Any]) -> Pathway:
    """Convert a Petri net, with places as junctions, so that the same code scores every miner's model."""
    first = END + 1
    nodes = [Node()] * (first + net["places"])
    transitions = [
        Transition((TransitionSource(START),), tuple(first + place for place in net["initial"])),
        Transition(tuple(TransitionSource(first + place) for place in net["final"]), (END,)),
    ]
    for label, taken, given in net["transitions"]:
        transitions.append(
            Transition(tuple(TransitionSource(first + place) for place in taken), (len(nodes),))
        )
        transitions.append(
            Transition((TransitionSource(len(nodes)),), tuple(first + place for place in given))
        )
        nodes.append(Node(label or ""))
    return Pathway(tuple(nodes), tuple(transitions))
