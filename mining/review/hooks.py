"""What reviews add to the features below them. `mining.features` finds these by name."""

from collections.abc import Iterator

from careweb.accounts.models import Member
from mining.cases.services import blinding
from mining.engines.stats.disclosure import Disclosure
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.review.services import carrying, recording_errors, under_review, verdicts
from mining.review.services.queue import STATES, Queue
from mining.studies.lookups import newest_of_all_cases
from mining.studies.sections import Section


def case_context(member: Member, case: Case) -> dict[str, object]:
    """Show on a case's page the verdicts that stand."""
    return {"verdicts": verdicts.standing_on(case)}


def cohort_context(member: Member, dataset: Dataset) -> dict[str, object]:
    """Link a cohort's page to its flagged cases: those under review, or else those of the newest study."""
    if run := next((it for it in under_review.runs(member, dataset) if not it.cohort), None):
        return {"anomaly_run": run}
    study = newest_of_all_cases(member, dataset, "anomaly")
    return {"anomaly_run": study and study.latest}


def runs_under_review(member: Member, dataset: Dataset) -> list[Run]:
    """Give a log's overview the runs that physicians are reviewing."""
    return under_review.runs(member, dataset)


def quality_context(member: Member, dataset: Dataset) -> dict[str, object]:
    """Give a log's Data quality page the errors of recording that an anomaly run found."""
    if blinding.blinding_round(member, dataset):
        return {"is_blinded": True}
    if not (run := recording_errors.best_run(member, dataset)):
        return {}
    # The page's own check has counted this version's duplicates, so they only break its figure down.
    groups, is_current = recording_errors.groups_of(run), run.version.number == dataset.version.number
    counted = [it for it in groups if is_current and it.is_duplicate]
    others = [it for it in groups if not (is_current and it.is_duplicate)]
    return {
        "errors_run": run,
        "duplicate_groups": counted,
        "error_groups": others,
        "cases_with_errors": len({position for it in others for position in it.positions}),
    }


def anomaly_run_saved(run: Run) -> None:
    """Keep in the new run's queue the cases that were waiting."""
    carrying.carry_over(run)


def flagged_sections(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    """Give an anomaly run's report the totals of its review."""
    if (counts := verdicts.counts(run))[STATES["waiting"]] < sum(counts.values()):
        rows = [[name, disclosure.count(count)] for name, count in counts.items()]
        yield Section("Physicians’ review", header=["Result", "Cases in the queue"], rows=rows)
    if outside := Queue(run).counts_outside():
        rows = [[name, disclosure.count(count)] for name, count in outside.items()]
        yield Section("Reviewed outside the queue", header=["Result", "Cases"], rows=rows)
