"""A pathway study: the log's pathway at every level of detail, and its commonest variants."""

from functools import partial

from mining.engines import words
from mining.engines.pathways.alignment import align
from mining.engines.pathways.inference import Miner, PathwayParameters
from mining.engines.pathways.simplification import FULL_DETAIL, is_readable, views
from mining.engines.pathways.usage import Usage
from mining.engines.pathways.variants import commonest_variants
from mining.engines.progress import Progress, part_of
from mining.models.studies import Run
from mining.services.declarations import Results
from mining.services.logs.storage import load_log
from mining.services.pathways import maps
from mining.services.pathways.differences import activity_arrays
from mining.services.pathways.groups import period_arrays

MOST_VARIANTS = 12
MOST_VARIANT_STEPS = 40


def compute(run: Run, parameters: PathwayParameters, progress: Progress) -> Results:
    progress(0, "Loading the log")
    log = load_log(run.version)
    progress(0.05, "Inferring the pathway")
    miner = Miner(log, parameters)
    stored, levels, readable = maps.pathway_arrays(miner.full, FULL_DETAIL), [], []
    for detail, pathway in views(miner):
        done = 1 - 0.85 * detail / FULL_DETAIL
        usage = Usage(align(pathway, log, part_of(progress, done, done + 0.8 / FULL_DETAIL)))
        stored |= maps.map_arrays(usage, detail)
        levels.append(maps.level_summary(usage, detail))
        readable += (
            [(detail, usage.coverage, len(pathway.steps))] if is_readable(pathway) or detail == 1 else []
        )
    stored |= period_arrays(log) | activity_arrays(log)
    variants, variant_count = commonest_variants(log, MOST_VARIANTS)
    stored["variants"] = {
        f"variant-{n}": maps.packed(v.cases, log.case_count) for n, v in enumerate(variants)
    }
    opening, coverage, steps = readable[0]
    summary = {
        "levels": levels[::-1],
        "opening": opening,
        "full_steps": len(miner.full.steps),
        "variant_count": variant_count,
        "variants": [
            {
                "activities": each.activities[:MOST_VARIANT_STEPS],
                "events": len(each.activities),
                "patients": len(each.cases),
                "median_length": each.median_length,
            }
            for each in variants
        ],
    }
    share = ("" if coverage.exact else "at least ") + words.percent(coverage.events / coverage.all_events)
    return Results(
        summary, partial(maps.save_all, run, stored), f"A pathway of {steps} steps covers {share} of events."
    )
