"""CPU time of inference and alignment, beside pm4py, and of the whole commands."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Bench, careweb, cpu_seconds, peer, report
from benchmarks.suites.pathways_quality import PEER, SEPSIS_DETAIL
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import FULL_DETAIL, Views, at_detail
from mining.engines.pathways.formats.pnml import to_pnml
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.engines.synthetic.surgery import surgical_log


def run(bench: Bench) -> None:
    with TemporaryDirectory() as folder:
        _growth(bench, Path(folder))
        _sepsis(bench, Path(folder))
        _commands(bench, Path(folder))


def _inference(
    name: str,
    log: EventLog,
    folder: Path,
    miners: str = "alpha,heuristics,inductive",
    detail: int = FULL_DETAIL,
    target: float = 2,
) -> float:
    """Time inference beside pm4py's miners, and return our seconds for an event.

    Each side has the log in memory. Ours is copied each time, so that nothing cached is reused.
    """
    ours = cpu_seconds(lambda: at_detail(Miner(replace(log), PathwayParameters()), detail), 5)
    report(f"Inference, {name}: {log.case_count:,} cases, {log.event_count:,} events", ours, "s")
    log_table(log).write_csv(folder / "log.csv")
    for miner, seconds in peer(PEER, "speeds", miners, folder / "log.csv").items():
        report(f"  pm4py's {miner} miner, over ours", seconds / ours, "×", at_least=target)
    return ours / log.event_count


def _growth(bench: Bench, folder: Path) -> None:
    large = heart_failure_log(10_000 if bench.quick else 100_000)
    small = large.take(range(large.case_count // 10))
    if bench.quick:
        _inference("heart failure", large, folder)
    else:
        each = [_inference("heart failure", log, folder) for log in (small, large)]
        report("Inference: time an event, large log over small", each[1] / each[0], "×", at_most=1.5)
        _inference("surgical ward", surgical_log(20_000, 3), folder, "alpha,heuristics")
    aligning = cpu_seconds(lambda: align(heart_failure_pathway(), large), 2)
    report(f"Alignment, {large.case_count:,} cases", aligning, "s")


def _sepsis(bench: Bench, folder: Path) -> None:
    """Time inference and alignment on Sepsis. We try every order of tied events, which pm4py does not."""
    path = bench.file("sepsis/sepsis.xes.gz")
    log = read_log(path, ReadOptions()).log
    _inference("Sepsis", log, folder)
    for detail in (1, SEPSIS_DETAIL):
        _inference(f"Sepsis, detail {detail}, without the search for noise", log, folder, "alpha", detail, 1)
    searching = cpu_seconds(lambda: Views(Miner(replace(log), PathwayParameters())).automatic, 2)
    report("Inference, Sepsis: choosing the level for auto, with the search for noise", searching, "s")
    view = at_detail(Miner(log, PathwayParameters()), SEPSIS_DETAIL)
    (folder / "sepsis.pnml").write_bytes(to_pnml(view))
    ours = cpu_seconds(lambda: align(view, log), 3)
    report("Aligning Sepsis", ours, "s")
    if bench.quick:
        return
    theirs = peer(PEER, "score", path, folder / "sepsis.pnml", "fitness")["seconds"]
    report("Aligning Sepsis: pm4py on the same model, over ours", theirs / ours, "×", at_least=20)


def _commands(bench: Bench, folder: Path) -> None:
    model, picture = folder / "model.json", folder / "model.svg"
    for name, file, target in (
        ("Sepsis", "sepsis/sepsis.xes.gz", 1),
        ("BPIC 2011", "bpic2011/bpic2011_hospital.csv.gz", 10),
    ):
        log = bench.file(file)
        for what, arguments in (
            ("pathway to .json", ("pathway", log, "--out", model)),
            ("pathway to .svg", ("pathway", log, "--out", picture)),
            ("conform", ("conform", model, log)),
            ("simulate 1,000 cases", ("simulate", model, "--cases", 1000)),
        ):
            seconds = cpu_seconds(partial(careweb, *arguments), 1 if bench.quick else 2)
            report(f"{name}, whole command: {what}", seconds, "s", at_most=target)
