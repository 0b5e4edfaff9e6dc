from django.urls import reverse

from mining.engines.anomaly.parameters import AnomalyParameters
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.services.anomaly import computing
from mining.services.declarations import Finding, StudyKind


def _finding(run: Run, case: Case) -> Finding | None:
    if not (score := run.scores.filter(trace__case=case).first()):
        return None
    verdict = "Flagged" if score.rank <= run.threshold.flagged else "Not flagged"
    text = f"{verdict}: number {score.rank:,} of {run.version.case_count:,}, most unusual first."
    if score.rank <= run.threshold.flagged and (reason := score.reasons.first()):
        text += f" {reason.text}."
    return Finding(
        run.study, text, reverse("anomaly:case", args=[run.job.hospital_id, run.pk, case.pseudonym])
    )


ANOMALY = StudyKind(
    name="anomaly",
    title="Anomaly study",
    question="Which patients’ care went oddly?",
    dataset_kind=Dataset.Kind.LOG,
    parameters=AnomalyParameters,
    compute=computing.compute,
    finding=_finding,
)
STUDIES = [ANOMALY]
