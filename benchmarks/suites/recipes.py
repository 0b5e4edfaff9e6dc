"""Five linked tables beside the same joins in pandas; the proposal and preview; and a plain CSV."""

import compileall
import os
import shutil
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np

from benchmarks.costs import command_cost, python_cost
from benchmarks.harness import CHECKOUT, Bench, cpu_seconds, peer, report
from benchmarks.linked_tables import write_tables
from benchmarks.suites.reading import EVENTS_PER_CASE, PLAIN_ISO, hospital_events
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.recipes.extract import draw_extract, dump_extract, load_extract
from mining.engines.logs.recipes.inputs import recipe_for
from mining.engines.logs.recipes.preview import preview_recipe

BEFORE_RECIPES = "7a4dcf3"  # Release 0.1.0, whose reader took event logs only.
_RUN_FROM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from careweb.cli import main; main()"


def run(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as name:
        _linked_tables(Path(name), 1_000_000 if bench.quick else 10_000_000)
    if not bench.quick:
        with tempfile.TemporaryDirectory() as name:
            _plain_log(Path(name))


def _linked_tables(folder: Path, rows: int) -> None:
    what = f"Five linked tables, {rows:,} rows"
    write_tables(folder, rows)
    report(f"{what}: the proposal", cpu_seconds(lambda: recipe_for(folder)), "s", at_most=2)
    recipe, theirs, logs = recipe_for(folder), peer("recipes.py", folder), []
    started = time.perf_counter()
    ours = cpu_seconds(lambda: logs.append(read_log(folder, recipe=recipe).log))
    wall = time.perf_counter() - started
    if answer_of(logs.pop()) != theirs["answer"]:
        raise RuntimeError("Careweb and pandas made different logs.")
    for clock, own, other in (("CPU", ours, theirs["seconds"]), ("wall", wall, theirs["wall"])):
        report(f"{what}: Careweb, {clock}", own, "s")
        report(f"{what}: pandas, {clock}", other, "s")
        report(f"{what}: times faster, {clock}", other / own, "×", at_least=2)
    gigabytes = command_cost("read", folder, "--out", os.devnull).megabytes / 1000
    report(f"{what}: peak memory of `read`", gigabytes, "GB", at_most=4)
    stored = dump_extract(draw_extract(folder, recipe))
    if not preview_recipe(load_extract(stored), recipe).shown:
        raise RuntimeError("The preview shows no case.")
    seconds = cpu_seconds(lambda: preview_recipe(load_extract(stored), recipe))
    report(f"{what}: a change of the preview", seconds, "s", at_most=2)


def _plain_log(folder: Path) -> None:
    """Time the whole `read` command in turns with that of an earlier commit."""
    archive, earlier, log = folder / "earlier.tar", folder / "earlier", folder / "log.csv"
    subprocess.run(["git", "archive", "-o", archive, BEFORE_RECIPES], cwd=CHECKOUT, check=True)
    shutil.unpack_archive(archive, earlier)
    for package in (root / name for root in (earlier, CHECKOUT) for name in ("careweb", "mining")):
        compileall.compile_dir(package, quiet=2)
    for cases in (1_000, 100_000):
        hospital_events(cases * EVENTS_PER_CASE, PLAIN_ISO).write_csv(log)
        turns = [
            [
                python_cost("-c", _RUN_FROM, root, "read", log, "--out", os.devnull)
                for root in (CHECKOUT, earlier)
            ]
            for _ in range(3)
        ]
        now, before = (min(cost.wall_seconds for cost in costs) for costs in zip(*turns, strict=True))
        report(f"`read` on a plain CSV of {cases:,} cases, wall", now, "s")
        report(f"`read` on a plain CSV of {cases:,} cases, wall: at {BEFORE_RECIPES}", before, "s")


def answer_of(log: EventLog) -> dict[str, int]:
    """Return the checksums that the peer works out of its own log."""
    log = log.take(np.argsort(np.array(log.case_ids, np.int64)))
    names = np.array([zlib.crc32(name.encode()) for name in log.activity.names])
    sex = log.case_attributes["sex"]
    return {
        "cases": _total(np.array(log.case_ids, np.int64)[log.case_of_event]),
        "times": _total(log.start),
        "activities": _total(names[log.activity.codes]),
        "results": int((np.nan_to_num(log.result.numbers) * 10).round().sum()),
        "ages": _total(log.case_attributes["age"].numbers),
        "women": _total(sex.codes == sex.names.index("F")),
    }


def _total(values: np.ndarray) -> int:
    numbers = values.astype(np.uint64)
    return int((numbers * np.arange(1, len(numbers) + 1, dtype=np.uint64)).sum())
