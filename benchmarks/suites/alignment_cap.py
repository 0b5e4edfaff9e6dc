"""How many unseen cases reach the alignment's cap."""

from benchmarks.harness import Bench, report
from mining.engines.logs.activities import grouping, proposal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import Views


def run(bench: Bench) -> None:
    log = read_log(bench.file("bpic2011/bpic2011_hospital.csv.gz"), ReadOptions(), event_attributes=True).log
    seen, unseen = (log.take(range(first, log.case_count, 2)) for first in (0, 1))
    views = Views(Miner(seen, PathwayParameters()))
    _report("as recorded", views, unseen)
    settings = proposal.propose(log)
    log = grouping.grouped(log, settings.at("first") if settings.maps_show_firsts else settings)
    seen, unseen = (log.take(range(first, log.case_count, 2)) for first in (0, 1))
    views = Views(Miner(seen, PathwayParameters(), settings.kept_on_maps, settings.stay_ends))
    _report("as proposed", views, unseen)


def _report(how: str, views: Views, unseen: EventLog) -> None:
    for detail in views.offered:
        capped = int((~align(views.at(detail), unseen).optimal).sum())
        level = f"detail {detail}{', the opening one' * (detail == views.opening)}"
        report(f"BPIC 2011 {how}, {level}: capped of {unseen.case_count} unseen", capped, at_most=0)
