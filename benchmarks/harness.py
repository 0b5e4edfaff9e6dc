"""Runs the benchmarks, and gives them one way to find data, take times, call peers and report."""

import json
import pkgutil
import resource
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks import suites
from careweb.errors import Refusal

CHECKOUT = Path(__file__).resolve().parents[1]
PEER_SCRIPTS = CHECKOUT / "benchmarks" / "peers"
PEER_ENVIRONMENT = CHECKOUT / ".venv-peers"


class MissingData(Exception):
    pass


@dataclass(frozen=True)
class Bench:
    data: Path
    quick: bool

    def file(self, name: str) -> Path:
        """Return a public data file's path. If it is missing, the rest of the suite is skipped."""
        if not (self.data / name).exists():
            raise MissingData(self.data / name)
        return self.data / name


def run_suites(names: Sequence[str], *, data: Path, quick: bool) -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(names) - set(known):
        raise Refusal(f"No benchmark is called {min(unknown)}. There are: {', '.join(known)}.")
    for name in names or known:
        print(f"\n== {name}", flush=True)
        try:
            import_module(f"benchmarks.suites.{name}").run(Bench(data, quick))
        except MissingData as missing:
            print(f"The rest is skipped: {missing} is missing. Name its folder with --data.")


def report(
    what: str, value: float, unit: str = "", *, at_least: float | None = None, at_most: float | None = None
) -> None:
    outcome = ""
    if at_least is not None:
        outcome = f"target ≥ {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    elif at_most is not None:
        outcome = f"target ≤ {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"{what:<76} {figure:>9} {unit:<4} {outcome}".rstrip(), flush=True)


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the least CPU time over the repeats, counting every thread and child process."""
    times = []
    for _ in range(repeats):
        before = _cpu_clock()
        work()
        times.append(_cpu_clock() - before)
    return min(times)


def careweb(*arguments: object) -> str:
    """Run a whole command, start-up included, and return its output."""
    return _output([sys.executable, "-m", "careweb", *arguments])


def peer(script: str, *arguments: object) -> Any:
    """Run a script of benchmarks/peers and return the JSON that it prints.

    Peers have an environment of their own, because pm4py is AGPL and must not become a dependency.
    """
    python = PEER_ENVIRONMENT / "bin" / "python"
    wanted, installed = PEER_SCRIPTS / "requirements.txt", PEER_ENVIRONMENT / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print("Installing the peers...", file=sys.stderr)
        venv.create(PEER_ENVIRONMENT, with_pip=True)
        _output([python, "-m", "pip", "install", "-q", "-r", wanted])
        installed.write_text(wanted.read_text())
    return json.loads(_output([python, PEER_SCRIPTS / script, *arguments]).splitlines()[-1])


def _output(command: Sequence[object]) -> str:
    done = subprocess.run([str(part) for part in command], cwd=CHECKOUT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def _cpu_clock() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
