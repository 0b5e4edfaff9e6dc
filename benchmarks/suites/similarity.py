"""The similarity kernel beside a scalar loop and RapidFuzz, and the cost of the sweep."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from benchmarks.harness import Bench, careweb, cpu_seconds, report
from benchmarks.lookalikes import lookalike
from mining.engines.anomaly.paper.alignment import align
from mining.engines.anomaly.paper.matrix import matrix_blocks
from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import PAPER_THETA, AnomalyParameters, SimilarityParameters
from mining.engines.kernels import kernel
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log

BPIC = "bpic2011/bpic2011_hospital.csv.gz"
SEPSIS = "sepsis/sepsis.csv"

# With unequal weights RapidFuzz fills the whole table, as a time-aware measure must. Equal ones, or a
# substitution as dear as an insertion and a deletion, take a bit-parallel short cut.
WEIGHTS = (2, 2, 3)


def run(bench: Bench) -> None:
    bpic, sepsis = _read(bench.file(BPIC)), _read(bench.file(SEPSIS))
    _all_pairs(bench, bpic)
    _studies("Sepsis", sepsis, repeats=15)
    _studies("BPIC 2011", bpic, repeats=1 if bench.quick else 3)
    longest = [bpic.events(case) for case in np.argsort(bpic.lengths)[-2:]]
    report(
        "Aligning BPIC 2011's two longest cases",
        1000 * cpu_seconds(lambda: align(longest[0], longest[1]), 3),
        "ms",
    )
    if not bench.quick:
        large = lookalike(sepsis, 20_000)
        seconds = cpu_seconds(lambda: run_study(large, AnomalyParameters()))
        report("Study with the sweep, 20,000 cases like Sepsis, no matrix kept", seconds, "s")


def _all_pairs(bench: Bench, whole: EventLog) -> None:
    log = whole.take(np.arange(0, whole.case_count, 3)) if bench.quick else whole
    about = f"All pairs of {log.case_count:,} BPIC 2011 cases"
    results = {}

    def ours(log: EventLog) -> None:
        results["ours"] = np.vstack(list(matrix_blocks(log, SimilarityParameters())))

    def scalar(log: EventLog) -> None:
        results["scalar"] = _scalar_loop(log.offsets, log.activity.codes, log.elapsed.astype(np.float64))

    for compile_first in (ours, scalar):
        compile_first(log.take([0, 1]))
    words = ["".join(map(chr, codes)) for codes in np.split(log.activity.codes, log.offsets[1:-1])]
    seconds, loop = cpu_seconds(partial(ours, log), 3), cpu_seconds(partial(scalar, log))
    # Given one list twice, cdist computes each pair once.
    fuzz = cpu_seconds(
        lambda: cdist(words, words, scorer=Levenshtein.distance, scorer_kwargs={"weights": WEIGHTS})
    )
    report(f"{about}: Careweb", seconds, "s")
    report(f"{about}: scalar numba loop", loop, "s")
    report(f"{about}: RapidFuzz weighted Levenshtein", fuzz, "s")
    report("  against the scalar loop", loop / seconds, "×", at_least=12)
    report("  against RapidFuzz", fuzz / seconds, "×", at_least=3)
    report(
        "  largest difference from the loop", np.abs(results["ours"] - results["scalar"]).max(), at_most=1e-5
    )
    if not bench.quick:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "matrix.npy")
            command = cpu_seconds(lambda: careweb("similarity", bench.file(BPIC), "--out", out), 3)
        report("The whole similarity command on BPIC 2011", command, "s")
        report("  against the scalar loop", loop / command, "×", at_least=8)


def _studies(name: str, log: EventLog, repeats: int) -> None:
    parameters = AnomalyParameters()
    flagged = run_study(log, parameters).normality < PAPER_THETA
    single = cpu_seconds(lambda: run_study(log, parameters, sweep=False), repeats)
    swept = cpu_seconds(lambda: run_study(log, parameters), repeats)
    report(f"{name}: a single study", single, "s")
    report(f"{name}: with the sweep (8 k, every θ, 10 folds, 2 measures)", swept, "s")
    report("  against a single study", swept / single, "×", at_most=3)
    edit = AnomalyParameters(method="edit")
    single = cpu_seconds(lambda: run_study(log, edit, sweep=False), repeats)
    swept = cpu_seconds(lambda: run_study(log, edit), repeats)
    report("  the same when edit distance is the chosen method", swept / single, "×", at_most=3)
    report(f"{name}: flagged at θ = {PAPER_THETA}", 100 * flagged.mean(), "%")


def _read(path: Path) -> EventLog:
    return read_log(path, ReadOptions()).log


@kernel
def _scalar_loop(
    offsets: NDArray[np.int64], activity: NDArray[np.int32], time: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Compute the similarity matrix naively: each pair once, with one row of the table kept."""
    count = len(offsets) - 1
    matrix = np.ones((count, count))
    for a in range(count):
        ours, our_time = activity[offsets[a] : offsets[a + 1]], time[offsets[a] : offsets[a + 1]]
        for b in range(a):
            theirs, their_time = activity[offsets[b] : offsets[b + 1]], time[offsets[b] : offsets[b + 1]]
            row = np.arange(len(theirs) + 1) * 1.0
            for i in range(len(ours)):
                diagonal, left = row[0], i + 1.0
                row[0] = left
                for j in range(len(theirs)):
                    cost = 1.0
                    if ours[i] == theirs[j]:
                        later = max(our_time[i], their_time[j])
                        cost = abs(our_time[i] - their_time[j]) / later if later else 0.0
                    left = min(min(diagonal + cost, row[j + 1] + 1), left + 1)
                    diagonal, row[j + 1] = row[j + 1], left
            matrix[a, b] = matrix[b, a] = 1 - row[-1] / max(len(ours), len(theirs))
    return matrix
