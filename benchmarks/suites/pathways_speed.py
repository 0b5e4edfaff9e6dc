"""CPU time of inference and alignment, beside pm4py, and of the whole commands."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench, careweb, cpu_seconds, peer, report
from benchmarks.suites.pathways_quality import PEER, SEPSIS_DETAIL
from mining.engines.logs.options import ReadOptions
from mining.engines.logs.reading import read_log
from mining.engines.logs.writing import log_table
from mining.engines.pathways.alignment import align
from mining.engines.pathways.inference import Miner, PathwayParameters, infer
from mining.engines.pathways.pnml import to_pnml
from mining.engines.pathways.simplification import at_detail
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway


def run(bench: Bench) -> None:
    with TemporaryDirectory() as folder:
        _growth(bench, Path(folder))
        _sepsis(bench, Path(folder))
        _commands(bench, Path(folder))


def _growth(bench: Bench, folder: Path) -> None:
    large = heart_failure_log(20_000 if bench.quick else 100_000)
    small = large.take(range(large.case_count // 10))
    seconds = [cpu_seconds(partial(infer, log), 3) for log in (small, large)]
    for log, spent in zip((small, large), seconds, strict=True):
        report(f"Inference, {log.case_count:,} cases, {log.event_count:,} events", spent, "s")
    growth = seconds[1] / large.event_count / (seconds[0] / small.event_count)
    report("Inference: time an event, large log over small", growth, "×", at_most=1.5)
    report(
        f"Alignment, {large.case_count:,} cases",
        cpu_seconds(lambda: align(heart_failure_pathway(), large), 2),
        "s",
    )
    log_table(large).write_csv(folder / "large.csv")
    for found in peer(PEER, "discover", "alpha,heuristics,inductive", folder / "large.csv"):
        report(
            f"  pm4py {found['miner']} miner on the large log, over ours", found["seconds"] / seconds[1], "×"
        )


def _sepsis(bench: Bench, folder: Path) -> None:
    """We also try every order of tied events, which pm4py does not."""
    path = bench.file("sepsis/sepsis.xes.gz")
    log = read_log(path, ReadOptions()).log
    view = at_detail(Miner(log, PathwayParameters()), SEPSIS_DETAIL)
    (folder / "sepsis.pnml").write_bytes(to_pnml(view))
    ours = cpu_seconds(lambda: align(view, log), 3)
    theirs = peer(PEER, "score", path, folder / "sepsis.pnml", "fitness")["seconds"]
    report("Aligning Sepsis", ours, "s")
    report("Aligning Sepsis: pm4py on the same model, over ours", theirs / ours, "×", at_least=20)


def _commands(bench: Bench, folder: Path) -> None:
    model, picture = folder / "model.json", folder / "model.svg"
    for name, file in (
        ("Sepsis", "sepsis/sepsis.xes.gz"),
        ("BPIC 2011", "bpic2011/bpic2011_hospital.csv.gz"),
    ):
        log = bench.file(file)
        for what, arguments in (
            ("pathway to .json", ("pathway", log, "--out", model)),
            ("pathway to .svg", ("pathway", log, "--out", picture)),
            ("conform", ("conform", model, log)),
        ):
            seconds = cpu_seconds(partial(careweb, *arguments), 1 if bench.quick else 2)
            report(f"{name}, whole command: {what}", seconds, "s", at_most=10)
