"""Reading a log, beside pm4py and pandas; and how time and memory grow with the file."""

import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.costs import command_cost
from benchmarks.harness import Bench, cpu_seconds, peer, report
from mining.engines.logs.readers.reading import read_log
from mining.engines.time_units import DAY, HOUR, SECOND

EVENTS_PER_CASE = 20
ISO = "%Y-%m-%dT%H:%M:%S+01:00"
PLAIN_ISO = "%Y-%m-%d %H:%M:%S"
DAY_FIRST = "%d/%m/%Y %H:%M:%S"


def run(bench: Bench) -> None:
    size = 100_000 if bench.quick else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        csv, xes = Path(name, "log.csv"), Path(name, "log.xes")
        _write_xes(hospital_events(size, ISO), xes)
        _compare(f"XES, {size:,} events", xes, "pm4py's default reader", 4)
        hospital_events(size, DAY_FIRST).write_csv(csv)
        _compare(f"CSV with day-first dates, {size:,} events", csv, "pandas and pm4py", 2, DAY_FIRST)
        for spelling, time_format in {"ISO dates": PLAIN_ISO, "ISO dates and offsets": ISO}.items():
            hospital_events(size, time_format).write_csv(csv)
            _compare(f"CSV with {spelling}, {size:,} events", csv, "pandas and pm4py", 2)
        seconds, memory = _in_own_process(csv, size)
        hospital_events(10 * size, ISO).write_csv(csv)
        more_seconds, more_memory = _in_own_process(csv, 10 * size)
        report("Ten times the events: time grows by", more_seconds / seconds, "×", at_most=12)
        report("Ten times the events: memory grows by", more_memory / memory, "×", at_most=10)


def _compare(what: str, path: Path, peer_name: str, target: float, *peer_arguments: str) -> None:
    theirs = peer("reading.py", path, *peer_arguments)
    if theirs["events"] != read_log(path).log.event_count:
        raise RuntimeError(f"The readers disagree on the number of events in {what}.")
    ours = cpu_seconds(lambda: read_log(path))
    report(f"{what}: Careweb", ours, "s")
    report(f"{what}: {peer_name}", theirs["seconds"], "s")
    report(f"{what}: times faster", theirs["seconds"] / ours, "×", at_least=target)


def _in_own_process(path: Path, events: int) -> tuple[float, float]:
    """Report and return the CPU seconds and peak gigabytes of the whole `read` command."""
    cost = command_cost("read", path, "--out", os.devnull)
    seconds, gigabytes = cost.seconds, cost.megabytes / 1000
    what = f"`read` on {events:,} events ({path.stat().st_size / 1e6:,.0f} MB of CSV)"
    report(f"{what}: time", seconds, "s")
    report(f"{what}: peak memory", gigabytes, "GB")
    return seconds, gigabytes


def hospital_events(count: int, time_format: str) -> pl.DataFrame:
    """Generate overlapping stays in order of time, as a hospital's database would give them."""
    random = np.random.default_rng(0)
    cases = np.arange(count) // EVENTS_PER_CASE
    arrivals = random.integers(18_000 * DAY, 19_000 * DAY, cases[-1] + 1)
    times = (arrivals[cases] + random.exponential(30 * HOUR, count).astype(np.int64)) // SECOND * SECOND
    numbers = pl.DataFrame(
        {
            "case": cases,
            "activity": random.zipf(1.5, count) % 60,
            "timestamp": times,
            "resource": random.integers(0, 200, count),
            "result": random.gamma(2, 20, count).round(1),
        }
    )
    return numbers.sort("timestamp").with_columns(
        case=pl.format("V{}", "case"),
        activity=pl.format("Activity {}", "activity"),
        timestamp=pl.col("timestamp").cast(pl.Datetime("us")).dt.to_string(time_format),
        resource=pl.format("Nurse {}", "resource"),
        result=pl.when(pl.col("activity") % 3 == 0).then("result"),
    )


def _write_xes(events: pl.DataFrame, path: Path) -> None:
    xml = pl.concat_str(
        pl.format('<event>\n\t<string key="concept:name" value="{}"/>\n', "activity"),
        pl.format('\t<date key="time:timestamp" value="{}"/>\n', "timestamp"),
        pl.format('\t<string key="org:resource" value="{}"/>\n', "resource"),
        pl.format('\t<float key="result" value="{}"/>\n', "result"),
        pl.lit('\t<string key="lifecycle:transition" value="complete"/>\n</event>\n'),
        ignore_nulls=True,
    )
    traces = (
        events.select("case", xml=xml).group_by("case", maintain_order=True).agg(pl.col("xml").str.join(""))
    )
    with path.open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<log xmlns="http://www.xes-standard.org/">\n')
        for case, text in traces.iter_rows():
            file.write(f'<trace>\n<string key="concept:name" value="{case}"/>\n{text}</trace>\n')
        file.write("</log>\n")
