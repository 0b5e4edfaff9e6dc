"""Studies on real workers: two against one, the largest similarity study, fairness, and what a case costs."""

from benchmarks.harness import Bench
from benchmarks.site.database import in_a_database


def run(bench: Bench) -> None:
    sepsis = bench.file("sepsis/sepsis.csv").resolve()
    in_a_database("benchmarks.scaling", f"measure({str(sepsis)!r}, quick={bench.quick})")
