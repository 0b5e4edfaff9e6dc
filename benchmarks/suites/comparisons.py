"""How often Compare groups finds a difference between groups that differ in nothing, or only in repeats."""

from collections.abc import Collection
from random import Random

import numpy as np

from benchmarks.harness import Bench, report
from benchmarks.random_pathways import corrupted, random_pathway
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.comparison import SIGNIFICANT, compare, packed
from mining.engines.pathways.conformance.step_times import step_times
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.conformance.visits import single_steps
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import Views
from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.drawing.svg import is_arm
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.simulation import simulate


def run(bench: Bench) -> None:
    trials = 20 if bench.quick else 100
    sepsis = read_log(bench.file("sepsis/sepsis.xes.gz"), ReadOptions()).log
    views = Views(Miner(sepsis, PathwayParameters()))
    view = views.at(views.opening)
    logs = {"Sepsis, opening view": [(view, sepsis)], "10 random pathways": list(map(noisy_log, range(10)))}
    for name, each in logs.items():
        for what, repeats in (("random halves", False), ("one half has more repeats", True)):
            found = [finds_a_difference(*each[seed % len(each)], seed, repeats) for seed in range(trials)]
            report(f"{name}, {what}: trials with a difference", 100 * np.mean(found), "%", at_most=5)
    found = [finds_other_times(view, sepsis, {"LacticAcid", "CRP"}, seed) for seed in range(trials)]
    report(
        "Sepsis, one half has more lactate and CRP: trials with other times",
        100 * np.mean(found),
        "%",
        at_most=5,
    )


def noisy_log(seed: int, cases: int = 300) -> tuple[Pathway, EventLog]:
    pathway = random_pathway(seed, 10)
    return pathway, corrupted(simulate(pathway, cases, seed), seed)


def finds_a_difference(pathway: Pathway, log: EventLog, seed: int, repeats: bool) -> bool:
    """Split the cases at random. With `repeats`, one half has again the steps that the pathway has once.

    More rounds of a loop that the pathway draws would be a true difference.
    """
    first = np.random.default_rng(seed).random(log.case_count) < 0.5
    if repeats:
        log = with_repeats(log, first, set(map(pathway.name, single_steps(pathway))), seed)
    usage, count = Usage(align(pathway, log)), log.case_count
    arrows = [arrow for arrow in diagram_of(pathway, compact=True).arrows if not is_arm(pathway, arrow)]
    parts = [*map(usage.at_step, pathway.steps), *map(usage.along, arrows)]
    members = {each.tobytes(): each for each in (packed(part.cases, count) for part in parts)}
    shares = {(place, "patients"): each for place, each in enumerate(members.values())}
    shares[-1, "patients"] = np.packbits(usage.routes.fits)
    return any(it.p_adjusted < SIGNIFICANT for it in compare(shares, step_times(usage), first, ~first))


def finds_other_times(pathway: Pathway, log: EventLog, tests: Collection[str], seed: int) -> bool:
    """Repeat tests that the pathway may have many times. Who has those steps then truly differs."""
    first = np.random.default_rng(seed).random(log.case_count) < 0.5
    times = step_times(Usage(align(pathway, with_repeats(log, first, tests, seed))))
    return any(it.p_adjusted < SIGNIFICANT for it in compare({}, times, first, ~first))


def with_repeats(log: EventLog, chosen: Flags, activities: Collection[str], seed: int) -> EventLog:
    """Repeat half of the chosen cases' events of these activities, at some later time in the case."""
    random, cases = Random(seed), [log.events(case) for case in range(log.case_count)]
    for events in (cases[case] for case in np.flatnonzero(chosen)):
        events += [
            event._replace(start=random.randint(event.start + 1, events[-1].start + 1), end=None)
            for event in events
            if event.activity in activities and random.random() < 0.5
        ]
    return EventLog.of(dict(zip(log.case_ids, cases, strict=True)))
