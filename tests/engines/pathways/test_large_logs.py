"""What is done differently on a large log, tried on small ones."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.random_pathways import corrupted, random_pathway
from benchmarks.suites.comparisons import with_repeats
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.conformance import block_usage
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.discovery import inference
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.sampling import CASES_AN_ACTIVITY, sample_of
from mining.engines.pathways.discovery.simplification import FULL_DETAIL, Views
from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.simulation import simulate
from mining.engines.time_units import HOUR


def plain(figure):
    return [plain(it) for it in figure] if isinstance(figure, tuple) else np.asarray(figure).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_blocks_of_examples_give_the_figures_of_aligning_every_case(seed, monkeypatch):
    monkeypatch.setattr(block_usage, "BLOCK_EVENTS", 300)
    pathway = random_pathway(seed, 7, durations=seed % 2 == 0)
    log = corrupted(simulate(pathway, 200, seed), seed)
    log = with_repeats(log, np.arange(200) % 5 == 0, pathway.activities, seed)
    if seed % 3 == 0:  # Many ties.
        log = replace(log, start=log.start // HOUR * HOUR)
    arrows = diagram_of(pathway).arrows
    every, blocks = Usage(align(pathway, log)), block_usage.BlockUsage(pathway, log, arrows)
    assert blocks.coverage == every.coverage
    assert plain(blocks.fits_but_for_repeats) == plain(every.fits_but_for_repeats)
    for step in pathway.steps:
        assert plain(blocks.at_step(step)) == plain(every.at_step(step))
        assert blocks.rests_on_repeats(step, "wait") == every.rests_on_repeats(step, "wait")
    for arrow in arrows:
        assert plain(blocks.along(arrow)) == plain(every.along(arrow))


def log_with_rare_step(rare_cases):
    steps = [["arrive", "triage", *["transfer"] * (case < rare_cases), "leave"] for case in range(2000)]
    return EventLog.of(
        {
            str(case): [Event(name, place * (HOUR + case)) for place, name in enumerate(names)]
            for case, names in enumerate(steps)
        }
    )


def test_a_sample_is_bounded_has_the_rare_activities_and_ignores_the_order_of_cases():
    log = log_with_rare_step(15)
    sample = sample_of(log, 600, 10)
    assert 590 <= sample.event_count <= 600 + 4 * CASES_AN_ACTIVITY
    assert sum(sample.lengths == 4) == CASES_AN_ACTIVITY
    assert sample_of(log.take(np.arange(2000)[::-1]), 600, 10).case_ids == sample.case_ids


def test_every_case_fits_the_full_pathway_though_the_other_levels_saw_a_sample(monkeypatch):
    log = log_with_rare_step(1)
    monkeypatch.setattr(inference, "sample_of", lambda log: log.take(range(100, 300)))
    views = Views(Miner(log, PathwayParameters()))
    assert "transfer" not in views.at(3).activities
    assert align(views.at(FULL_DETAIL), log).fits.all()
