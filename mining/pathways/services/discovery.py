"""A pathway study: the log's pathway at every level of detail, and its commonest variants."""

from functools import partial
from typing import Literal

from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.storage import load_log
from mining.engines import words
from mining.engines.parameters import parameter
from mining.engines.pathways.conformance.background import background_events
from mining.engines.pathways.conformance.usage import NO_STEPS, Coverage
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import DENOISED_DETAIL, FULL_DETAIL, Views
from mining.engines.pathways.discovery.variants import commonest_variants
from mining.engines.pathways.drawing.heat import figures_of
from mining.engines.pathways.model import Pathway
from mining.engines.progress import Progress, part_of
from mining.models.studies import Run
from mining.pathways.results import maps
from mining.pathways.results.runs import PathwayResults, group_arrays, variant_arrays
from mining.pathways.results.summaries import DetailLevel, PathwaySummary, VariantSummary
from mining.studies.results import Computed

MAX_VARIANTS = 12
MAX_VARIANT_STEPS = 40
MIN_ALIGNED = 0.1  # The share of cases whose search must finish, for a higher level to be drawn.
QUICK_EVENTS = 1_000_000  # Each level aligns every case anew.


class PathwayStudy(PathwayParameters):
    every_level: Literal["if quick", "always"] = parameter(
        "if quick",
        "Draw every level of detail",
        "Otherwise a log of over a million events gets only the level that the map opens on.",
        choices={"if quick": "If that is quick", "always": "Always"},
        advanced=True,
    )


def compute(run: Run, parameters: PathwayStudy, progress: Progress) -> Computed:
    progress(0, "Loading the log")
    log = load_log(run.version, with_text=run.free_text)
    progress(0.05, "Inferring the pathway")
    settings = settings_of(run.version)
    miner = Miner(log, parameters, settings.kept_on_maps, settings.stay_ends)
    views = Views(miner)
    opening, first = views.opening, views.at(views.opening)
    has_every_level = parameters.every_level == "always" or log.event_count <= QUICK_EVENTS
    drawn = views.offered if has_every_level else [opening]
    full = miner.full if has_every_level or opening == FULL_DETAIL else None
    stored, levels = maps.pathway_arrays(full, FULL_DETAIL) if full else {}, []
    for done, detail in enumerate(drawn):
        begins, share = 0.2 + 0.75 * done / len(drawn), 0.75 / len(drawn)
        usage = figures_of(views.at(detail), log, part_of(progress, begins, begins + share))
        stored |= maps.map_arrays(usage, detail)
        levels.append(DetailLevel.of(usage, detail))
        if detail == opening:
            coverage = usage.coverage
        # More detail would take still longer, and its figures would say no more.
        if detail >= opening and usage.optimal.mean() < MIN_ALIGNED:
            break
        del usage  # Before the next takes as much memory.
    variants, variant_count = commonest_variants(log, MAX_VARIANTS, background_events(first, log))
    stored |= group_arrays(log) | variant_arrays([each.cases for each in variants], log.case_count)
    summary = PathwaySummary(
        levels=levels,
        opening=opening,
        opens_denoised=opening == DENOISED_DETAIL and views.denoised is not None,
        full_steps=len(full.steps) if full else None,
        has_every_level=has_every_level,
        variant_count=variant_count,
        variants=[
            VariantSummary(
                activities=list(each.activities[:MAX_VARIANT_STEPS]),
                events=len(each.activities),
                patients=len(each.cases),
                median_length=each.median_length,
            )
            for each in variants
            if first.steps
        ],
    )
    return Computed(summary, partial(PathwayResults(run).save_all, stored), _headline(run, first, coverage))


def _headline(run: Run, pathway: Pathway, coverage: Coverage) -> str:
    if not coverage.all_events:
        return NO_STEPS
    at_least, size = "" if coverage.exact else "at least ", words.counted(len(pathway.steps), "step")
    if not coverage.background:
        covered = words.percent(coverage.events / coverage.all_events)
        return f"A pathway of {size} covers {at_least}{covered} of {run.events_in_words}."
    follow = words.percent(coverage.patients / coverage.all_patients)
    background = words.percent(coverage.background / (coverage.background + coverage.all_events))
    return (
        f"A pathway of {size} is followed by {at_least}{follow} of patients. "
        f"Background care, in no usual order, is {background} of {run.events_in_words}."
    )
