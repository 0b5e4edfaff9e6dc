"""What a whole process costs, from start to finish."""

import subprocess
import sys
from typing import NamedTuple

from benchmarks.harness import CHECKOUT

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
wall, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, wall, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))"""


class Cost(NamedTuple):
    seconds: float  # Of CPU.
    wall_seconds: float
    megabytes: float  # At the peak.
    output: str


def python_cost(*arguments: object) -> Cost:
    command = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, wall_seconds, megabytes = map(float, figures.split())
    return Cost(seconds, wall_seconds, megabytes, output)


def command_cost(*arguments: object, repeats: int = 1) -> Cost:
    """Return the cost of a whole command: the cheapest of the repeats."""
    return min(python_cost("-m", "careweb", *arguments) for _ in range(repeats))
