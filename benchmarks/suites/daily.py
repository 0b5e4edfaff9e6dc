"""A log that is fed every day for a year: adding a day, the database's size, pages, and an erasure."""

from benchmarks.harness import Bench
from benchmarks.site.database import in_a_database


def run(bench: Bench) -> None:
    in_a_database("benchmarks.feeding", f"measure(quick={bench.quick})")
