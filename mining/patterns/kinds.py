from mining.engines.patterns.parameters import ClaimsQuery
from mining.models.datasets import Dataset
from mining.patterns.report.sections import pattern_sections
from mining.patterns.results import PatternResults
from mining.patterns.services import held, questions, running
from mining.patterns.services.materials import LogStudy, attributes_of, usual_threshold, with_group_frozen
from mining.studies.services.kinds import StudyKind

ON_CLAIMS = StudyKind(
    name="patterns",
    title="Case-crossover study",
    question="Which treatment sequences precede harm?",
    explanation="Sets the drugs given just before an event against the same patients’ earlier months.",
    topic="Patterns",
    dataset_kind=Dataset.Kind.CLAIMS,
    parameters=ClaimsQuery,
    compute=running.compute_on_claims,
    results=PatternResults,
    report=pattern_sections,
    subject=questions.subject_on_claims,
    finding=held.finding,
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
    results=PatternResults,
    report=pattern_sections,
    subject=questions.subject_on_log,
    text_columns=("result",),
    finding=held.finding,
    defaults=lambda dataset, given: {
        "min_support": usual_threshold(dataset.version.case_count, given.get("task"))
    },
    freeze=with_group_frozen,
    attributes=attributes_of,
    runs=lambda study: [] if study.flagged_run is None else [study.flagged_run],
)
STUDIES = [ON_LOGS, ON_CLAIMS]
