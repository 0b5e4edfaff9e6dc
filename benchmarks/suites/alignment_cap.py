"""How many unseen cases reach the alignment's cap, and the memory that it takes where most do."""

import resource
from random import Random

from benchmarks.harness import Bench, cpu_seconds, report
from mining.engines.logs.activities import grouping, proposal
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters, infer
from mining.engines.pathways.discovery.simplification import Views
from mining.engines.time_units import HOUR, MINUTE


def run(bench: Bench) -> None:
    _overlaps(4 if bench.quick else 20)
    log = read_log(bench.file("bpic2011/bpic2011_hospital.csv.gz"), ReadOptions(), event_attributes=True).log
    seen, unseen = (log.take(range(first, log.case_count, 2)) for first in (0, 1))
    views = Views(Miner(seen, PathwayParameters()))
    capped = int((~align(views.at(views.automatic), unseen).optimal).sum())
    report(f"BPIC 2011 as recorded, detail auto: capped of {unseen.case_count} unseen", capped, at_most=0)
    settings = proposal.propose(log)
    log = grouping.grouped(log, settings.at("first") if settings.maps_show_firsts else settings)
    seen, unseen = (log.take(range(first, log.case_count, 2)) for first in (0, 1))
    views = Views(Miner(seen, PathwayParameters(), settings.kept_on_maps, settings.stay_ends))
    for detail in views.offered:
        capped = int((~align(views.at(detail), unseen).optimal).sum())
        report(
            f"BPIC 2011 as proposed, detail {detail}: capped of {unseen.case_count} unseen", capped, at_most=0
        )


def _overlaps(count: int) -> None:
    """Align stays of 5 days, each with 20 long infusions and 20 short checks, with their own pathway."""
    random = Random(0)

    def lasting(name: str, length: int) -> Event:
        return Event(name, start := random.randrange(MINUTE, 96 * HOUR), start + length)

    def stay() -> list[Event]:
        drugs = [lasting(f"Infusion {random.randrange(8)}", random.randint(2, 24) * HOUR) for _ in range(20)]
        checks = [lasting(f"Check {random.randrange(4)}", 10 * MINUTE) for _ in range(20)]
        return [
            Event("Admission", 0),
            Event("Ward", 1, 120 * HOUR),
            *drugs,
            *checks,
            Event("Home", 121 * HOUR),
        ]

    log = EventLog.of({str(case): stay() for case in range(100)})
    pathway = infer(log)
    report(
        "Overlapping stays: time a case",
        cpu_seconds(lambda: align(pathway, log.take(range(count)))) / count,
        "s",
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    report(f"Overlapping stays: the process's peak memory after {count} cases", peak, "GB", at_most=1)
