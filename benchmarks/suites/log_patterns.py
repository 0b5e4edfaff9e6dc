"""Whether what precedes an event in a log is found when it is there, and only then; and at what cost."""

import tracemalloc
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Bench, cpu_seconds, report
from benchmarks.precursors import OUTCOME, PRECURSOR, TIMINGS, Outcomes
from benchmarks.precursors_recount import recount, sepsis_cases
from benchmarks.units.catalogue import UNITS
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_findings import LogFindings, log_findings
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.on_logs.groups import Group
from mining.engines.patterns.study import find_patterns
from mining.engines.time_units import DAY

CASES = 1000


def run(bench: Bench) -> None:
    sepsis, ends = sepsis_cases(bench.file("sepsis/sepsis.csv")), [f"Release {it}" for it in "ABCDE"]
    for outcome in ("Admission IC", "Return ER"):
        found = recount(sepsis, outcome, ends)
        print(f"Sepsis, before {outcome}, recounted from the rows: {'; '.join(found) or 'no finding'}")
    for name, log in _logs(bench):
        outcomes = Outcomes(log)
        for timing in TIMINGS:
            measure(f"{name}, outcome {timing}", outcomes, timing, 10 if bench.quick else 100)
        for by in ("events", "stay"):
            measure_whole(f"{name}, a group drawn by {by}", outcomes, by, 10 if bench.quick else 100)
    for count in (100, 1000):
        cost(f"Dates only, {count:,} cases", dates_only(count))
    cost("BPIC 2011", read_log(bench.file("bpic2011/bpic2011_hospital.csv.gz"), ReadOptions()).log)


def _logs(bench: Bench) -> Iterator[tuple[str, EventLog]]:
    for name in ("chest pain", "medical ward", "stroke unit"):
        log = UNITS[name].generate().log
        yield name.capitalize(), log.take(np.arange(min(CASES, log.case_count)))
    yield "Sepsis", read_log(bench.file("sepsis/sepsis.csv"), ReadOptions()).log


def study(log: EventLog, group: Group | None = None, **settings: object) -> LogFindings:
    return log_findings(find_patterns(EventLogInput(log, LogQuery.checked(settings), group)))


def findings_before(log: EventLog) -> list[str]:
    return _findings(study(log, task="emerging", outcome_activity=OUTCOME, permutations=255))


def _findings(found: LogFindings) -> list[str]:
    return found.table()[found.leading].filter(finding=1)["pattern"].to_list()


def measure(name: str, outcomes: Outcomes, timing: str, repeats: int) -> None:
    alarms = [bool(findings_before(outcomes.added(timing, seed))) for seed in range(repeats)]
    report(f"{name}: any finding with nothing planted", 100 * float(np.mean(alarms)), "%")
    planted = [findings_before(outcomes.added(timing, seed, warned=0.3)) for seed in range(repeats // 5)]
    report(
        f"{name}: precursor found",
        100 * float(np.mean([PRECURSOR in it for it in planted])),
        "%",
        at_least=90,
    )
    report(f"{name}: median findings with it", float(np.median([*map(len, planted)])), at_most=1)


def measure_whole(name: str, outcomes: Outcomes, by: str, repeats: int) -> None:
    def findings(seed: int, warned: float = 0) -> list[str]:
        log, members = outcomes.longer_group(by, seed, warned=warned)
        return _findings(study(log, Group(members), task="emerging", permutations=255))

    alarms = [bool(findings(seed)) for seed in range(repeats)]
    report(f"{name}: any finding with nothing planted", 100 * float(np.mean(alarms)), "%")
    planted = [PRECURSOR in findings(seed, 0.2) for seed in range(repeats // 5)]
    report(f"{name}: planted step found", 100 * float(np.mean(planted)), "%")


def dates_only(count: int) -> EventLog:
    """Return cases of 3 to 8 days, with 40 of 150 activities on each day and no order among them."""
    chance = np.random.default_rng(0)
    return EventLog.of(
        {
            str(case): [
                Event(f"Item {item}", (case + day) * DAY + DAY // 2, precision=Precision.DATE_START.value)
                for day in range(chance.integers(3, 9))
                for item in chance.choice(150, 40, replace=False)
            ]
            for case in range(count)
        }
    )


def cost(name: str, log: EventLog) -> None:
    fifth = Group(np.arange(log.case_count) % 5 == 0)
    usual = {"min_support": max(2, min(20, log.case_count // 10))}  # The site's threshold.
    _cost(f"{name}, frequent", log, None, **usual)
    _cost(f"{name}, a random fifth against the rest", log, fifth, task="emerging", **usual)


def _cost(name: str, log: EventLog, group: Group | None, **settings: object) -> None:
    found: list[LogFindings] = []
    tracemalloc.start()
    seconds = cpu_seconds(lambda: found.append(study(log, group, **settings)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    report(
        f"{name}: findings of {len(found[0].order):,} patterns", found[0].columns["finding"].sum(), at_most=12
    )
    report(f"{name}: time", seconds, "s")
    report(f"{name}: peak of arrays", peak / 1e6, "MB")
