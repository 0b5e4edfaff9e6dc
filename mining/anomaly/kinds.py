from django.urls import reverse

from mining.anomaly.report import anomaly_sections
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import computing, erasing, settings
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.studies.services.kinds import Finding, StudyKind


def _finding(run: Run, case: Case) -> Finding | None:
    if not (score := run.scores.filter(trace__case=case).first()):
        return None
    is_flagged = score.rank <= run.threshold.flagged
    place = f"number {score.rank:,} of {run.version.case_count:,}, most unusual first."
    return Finding(
        run,
        f"Flagged: {place}" if is_flagged else f"Not flagged: {place}",
        reverse("anomaly:case", args=[run.job.hospital_id, run.pk, case.pseudonym]),
        [reason.text for reason in score.reasons.all()] if is_flagged else (),
    )


ANOMALY = StudyKind(
    name="anomaly",
    title="Anomaly study",
    question="Which patients had unusual care?",
    explanation="Ranks the cases, gives the reasons for each, and queues the most unusual for review.",
    topic="Unusual care",
    dataset_kind=Dataset.Kind.LOG,
    parameters=AnomalyParameters,
    compute=computing.compute,
    results=AnomalyResults,
    report=anomaly_sections,
    text_columns=("result", "resource"),
    finding=_finding,
    in_force=settings.in_force,
    derived=settings.derived,
    revised=settings.revised,
    inherit=settings.inherit,
    drop_case=erasing.drop_case,
    refit=erasing.refit,
)
STUDIES = [ANOMALY]
