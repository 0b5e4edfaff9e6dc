"""A pathway study: the log's pathway at every level of detail, and its commonest variants."""

from functools import partial

from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.storage import load_log
from mining.engines import words
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import DENOISED_DETAIL, FULL_DETAIL, Views
from mining.engines.pathways.discovery.variants import commonest_variants
from mining.engines.progress import Progress, part_of
from mining.models.studies import Run
from mining.pathways.results import maps
from mining.pathways.results.runs import PathwayResults, group_arrays, variant_arrays
from mining.pathways.results.summaries import DetailLevel, PathwaySummary, VariantSummary
from mining.studies.results import Computed

MAX_VARIANTS = 12
MAX_VARIANT_STEPS = 40
MIN_ALIGNED = 0.1  # The share of cases whose search must finish, for a higher level to be drawn.


def compute(run: Run, parameters: PathwayParameters, progress: Progress) -> Computed:
    progress(0, "Loading the log")
    log = load_log(run.version, with_text=run.free_text)
    progress(0.05, "Inferring the pathway")
    settings = settings_of(run.version)
    miner = Miner(log, parameters, settings.kept_on_maps, settings.stay_ends)
    views = Views(miner)
    stored, levels, drawn = maps.pathway_arrays(miner.full, FULL_DETAIL), [], views.offered
    opening, first = views.opening, views.at(views.opening)
    for done, detail in enumerate(drawn):
        begins, share = 0.2 + 0.75 * done / len(drawn), 0.75 / len(drawn)
        alignments = align(views.at(detail), log, part_of(progress, begins, begins + share))
        usage = Usage(alignments)
        stored |= maps.map_arrays(usage, detail)
        levels.append(DetailLevel.of(usage, detail))
        if detail == opening:
            coverage = usage.coverage
        # More detail would take still longer, and its figures would say no more.
        if detail >= opening and alignments.optimal.mean() < MIN_ALIGNED:
            break
    variants, variant_count = commonest_variants(log, MAX_VARIANTS)
    stored |= group_arrays(log) | variant_arrays([each.cases for each in variants], log.case_count)
    summary = PathwaySummary(
        levels=levels,
        opening=opening,
        opens_denoised=opening == DENOISED_DETAIL and views.denoised is not None,
        full_steps=len(miner.full.steps),
        variant_count=variant_count,
        variants=[
            VariantSummary(
                activities=list(each.activities[:MAX_VARIANT_STEPS]),
                events=len(each.activities),
                patients=len(each.cases),
                median_length=each.median_length,
            )
            for each in variants
        ],
    )
    covered = ("" if coverage.exact else "at least ") + words.percent(coverage.events / coverage.all_events)
    return Computed(
        summary,
        partial(PathwayResults(run).save_all, stored),
        f"A pathway of {len(first.steps)} steps covers {covered} of {run.events_in_words}.",
    )
