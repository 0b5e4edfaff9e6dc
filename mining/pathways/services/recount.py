"""Counts again, from their events, the figures of runs that release 0.1.0 stored. Their pathways stay."""

from django.db import transaction

from careweb.errors import Refusal
from mining.datasets.services.logs.storage import load_log
from mining.engines.pathways.drawing.heat import figures_of
from mining.engines.progress import silent
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.pathways.results import maps
from mining.pathways.results.runs import PathwayResults, group_arrays, with_old_figures
from mining.pathways.services import conformance


def recount_old_runs() -> None:
    """Recount one run at a time, so that an upgrade that is stopped goes on where it was."""
    for key in list(with_old_figures().order_by("pk").values_list("pk", flat=True)):
        run = Run.objects.select_related("study", "version", "job").get(pk=key)
        try:
            with transaction.atomic():
                (_recount_maps if run.study.kind == "pathway" else _recount_conformance)(run)
        except Refusal as refusal:
            Job.objects.filter(pk=run.job_id).update(state=Job.State.FAILED, error=str(refusal))


def _recount_maps(run: Run) -> None:
    results, log = PathwayResults(run), load_log(run.version, with_text=run.free_text)
    for level in results.summary.levels:
        usage = figures_of(maps.stored_pathway(run, level.detail), log)
        results.replace(maps.map_arrays(usage, level.detail))
        level.coverage = usage.coverage
    results.replace(group_arrays(log))
    results.save_summary(results.summary)


def _recount_conformance(run: Run) -> None:
    computed = conformance.compute(run, conformance.ConformanceParameters.checked(run.parameters), silent)
    run.headline, run.summary = computed.headline, computed.summary.as_json()
    run.save(update_fields=["headline", "summary"])
    computed.save()
