from django.urls import reverse

from mining.engines.patterns.parameters import ClaimsQuery
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.services.declarations import Finding, StudyKind
from mining.services.patterns import running, uploads
from mining.services.patterns.materials import LogStudy
from mining.services.patterns.timelines import strongest_of


def _finding(run: Run, case: Case) -> Finding | None:
    if not (pattern := strongest_of(run, case)):
        return None
    address = reverse("pattern:page", args=[run.job.hospital_id, run.pk, pattern.number])
    return Finding(run.study, f"Has pattern {pattern.number}: {pattern.words}.", address)


ON_CLAIMS = StudyKind(
    name="patterns",
    title="Case-crossover study",
    question="Which treatment sequences precede harm?",
    explanation="Sets the drugs given just before an event against the same patients’ earlier months.",
    topic="Patterns",
    dataset_kind=Dataset.Kind.CLAIMS,
    parameters=ClaimsQuery,
    compute=running.compute_on_claims,
)
ON_LOGS = StudyKind(
    name="log_patterns",
    title="Pattern study",
    question="Which sequences of activities recur, or set some cases apart?",
    explanation="Finds the commonest sequences, or those that mark a group or precede an event.",
    topic="Patterns",
    dataset_kind=Dataset.Kind.LOG,
    parameters=LogStudy,
    compute=running.compute_on_log,
    finding=_finding,
)
STUDIES = [ON_LOGS, ON_CLAIMS]
UPLOADS = uploads.UPLOADS
