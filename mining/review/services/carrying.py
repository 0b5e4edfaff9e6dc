"""Keeps waiting cases in the queue when a study is repeated, though the new run may not flag them."""

from django.db.models import Exists, OuterRef

from mining.anomaly.results import AnomalyResults
from mining.models.jobs import Job
from mining.models.review import CarriedOver
from mining.models.studies import Run
from mining.review.services.queue import Queue
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS


def carry_over(run: Run) -> None:
    """Take over the previous run's waiting cases. A run with other settings starts a new queue."""
    finished = run.study.runs.filter(job__state=Job.State.DONE, number__lt=run.number)
    earlier = finished.order_by("number").last()
    if not earlier or not (run.is_automatic or _repeats(run, earlier)):
        return
    waiting = earlier.scores.filter(rank__in=Queue(earlier).waiting_for_study)
    dropped = waiting.exclude(trace__case__in=Queue(run).flagged.values("trace__case"))
    cases = dropped.values_list("trace__case", flat=True)
    CarriedOver.objects.bulk_create(CarriedOver(run=run, case_id=case) for case in cases)


def count_absent(run: Run) -> int:
    """Count the cases that were waiting, and are not in this run's data."""
    scored = run.scores.filter(trace__case=OuterRef("case"))
    return CarriedOver.objects.filter(~Exists(scored), run=run).count()


def _repeats(run: Run, earlier: Run) -> bool:
    same = STUDY_KINDS["anomaly"].freeze(run.study.dataset, studies.revised_parameters(earlier, {}))
    return bool(same == AnomalyResults(run).parameters and run.definition == earlier.definition)
