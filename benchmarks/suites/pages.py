"""Every page and API read, on a small log and a large one. Wall time in the server, database included."""

import json
import subprocess
import sys
from statistics import median

from benchmarks.harness import CHECKOUT, Bench, report

SMALL = 1000
SLOWEST_SHOWN = 8


def run(bench: Bench) -> None:
    cases = 10_000 if bench.quick else 100_000
    small, large = _timings(SMALL), _timings(cases)
    routes = small.keys() & large.keys()
    growth = {name: large[name][0] / small[name][0] for name in routes}
    report("Pages and API reads timed", len(routes))
    for size, timings in ((SMALL, small), (cases, large)):
        report(f"Median at {size:,} cases", 1000 * median(timings[name][0] for name in routes), "ms")
    for name in sorted(routes, key=lambda name: -large[name][0])[:SLOWEST_SHOWN]:
        report(f"  {name}, at {cases:,} cases", 1000 * large[name][0], "ms", at_most=200)
    report(f"More than twice as slow as at {SMALL:,}", sum(it > 2 for it in growth.values()), at_most=0)
    for name in sorted((name for name in routes if growth[name] > 2), key=lambda name: -growth[name]):
        report(
            f"  {name}: {1000 * small[name][0]:.0f} ms, then {1000 * large[name][0]:.0f} ms",
            growth[name],
            "×",
        )
    more = sorted(name for name in routes if large[name][1] > small[name][1])
    report("With more queries", len(more), at_most=0)
    for name in more:
        report(f"  {name}: from {small[name][1]} to", large[name][1])


def _timings(cases: int) -> dict[str, tuple[float, int]]:
    command = [sys.executable, "-m", "benchmarks.site.page_times", str(cases)]
    return json.loads(subprocess.check_output(command, cwd=CHECKOUT))
