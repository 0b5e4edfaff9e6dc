"""Every page and API operation, on small data and large. Wall time in the server, database included."""

import json
import subprocess
import sys
import textwrap
from statistics import median

from benchmarks.harness import CHECKOUT, Bench, report
from benchmarks.site.page_times import Timing

SMALL = 1000
SLOWEST_SHOWN = 5
MAX_MILLISECONDS = 200
# They touch every case, as the downloads do.
DELETIONS = {
    "API delete dataset",
    "API delete study",
    "API delete claims_file",
    "delete_dataset, sent",
    "delete_study, sent",
}


def run(bench: Bench) -> None:
    cases = 10_000 if bench.quick else 100_000
    (small, _), (large, not_timed) = _timings(SMALL), _timings(cases)
    names = sorted(small.keys() & large.keys(), key=lambda name: -large[name].seconds)
    whole = [name for name in names if large[name].is_download or name in DELETIONS]
    names = [name for name in names if name not in whole]

    def list_growth(chosen: list[str]) -> None:
        for name in chosen:
            before, after = 1000 * small[name].seconds, 1000 * large[name].seconds
            report(f"  {name}: {before:,.0f} ms, then {after:,.0f} ms", after / before, "×")

    def doubles(name: str) -> bool:
        return large[name].seconds > 2 * small[name].seconds

    report("Pages, API operations, filters and writes timed", len(names))
    for size, timings in ((SMALL, small), (cases, large)):
        report(f"Median at {size:,} cases", 1000 * median(timings[name].seconds for name in names), "ms")
    for name in names[:SLOWEST_SHOWN]:
        report(f"  {name}, at {cases:,} cases", 1000 * large[name].seconds, "ms", at_most=MAX_MILLISECONDS)
    cold = [name for name in names if 1000 * large[name].first > MAX_MILLISECONDS]
    report(f"Over {MAX_MILLISECONDS} ms when first asked for", len(cold))
    for name in cold:
        report(f"  {name}", 1000 * large[name].first, "ms")
    grown = list(filter(doubles, names))
    report(f"More than twice as slow as at {SMALL:,}", len(grown), at_most=0)
    list_growth(grown)
    more = [name for name in names if large[name].queries > small[name].queries]
    report("With more queries", len(more), at_most=0)
    for name in more:
        report(f"  {name}: from {small[name].queries} to", large[name].queries)
    report("Downloads and deletions, which may grow with the data. Those that do follow", len(whole))
    list_growth(list(filter(doubles, whole)))
    report("Routes that are not timed", len(not_timed), at_most=0)
    if not_timed:
        print(textwrap.fill(", ".join(not_timed), 110, initial_indent="  ", subsequent_indent="  "))
    print("A monitor's routes have one patient in care at either size. The `monitors` benchmark has more.")


def _timings(cases: int) -> tuple[dict[str, Timing], list[str]]:
    command = [sys.executable, "-m", "benchmarks.site.page_times", str(cases)]
    measured = json.loads(subprocess.check_output(command, cwd=CHECKOUT))
    return {name: Timing(*values) for name, values in measured["timings"].items()}, measured["not_timed"]
