"""Pattern studies of claims and of logs."""

from collections.abc import Mapping
from typing import Any

from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.models.anomaly import CaseScore
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.patterns.report.methods import with_names
from mining.patterns.report.sections import pattern_sections
from mining.patterns.results.runs import PatternResults
from mining.patterns.services import case_patterns, questions, running
from mining.patterns.services.log_studies import LogStudy, attributes_of, usual_threshold, with_group_frozen
from mining.studies import menu
from mining.studies.services.kinds import ParametersT, StudyKind


class PatternsKind(StudyKind[ParametersT]):
    """What studies of claims and of logs share: their results and their pages."""

    topic = "Patterns"
    menu_item = menu.PATTERNS
    results = PatternResults
    form_template = "patterns/form.html"
    base_template = "patterns/base.html"
    routes = "mining.patterns.urls.STUDY_ROUTES"

    report = staticmethod(pattern_sections)
    finding = staticmethod(case_patterns.finding)


class ClaimsPatternsKind(PatternsKind[ClaimsQuery]):
    name = "patterns"
    title = "Case-crossover study"
    question = "Which treatment sequences precede harm?"
    explanation = "Compares the drugs given just before an event with the same patients’ earlier months."
    dataset_kind = Dataset.Kind.CLAIMS
    parameters = ClaimsQuery
    form = "mining.patterns.forms.studies.ClaimsForm"
    url_segment = "case-crossover"

    compute = staticmethod(running.compute_on_claims)
    subject = staticmethod(questions.subject_on_claims)

    def parameters_shown(self, run: Run) -> dict[str, Any]:
        return with_names(run, self.parameters_in_force(run))

    def parameters_in_force(self, run: Run) -> dict[str, Any]:
        """A run with no design stored is from a release that had only one."""
        return {"design": "case-crossover", **run.parameters}

    def parameters_after_erasure(self, run: Run, cases: list[Case]) -> dict[str, Any]:
        return self.parameters_in_force(run)

    def parameters_to_repeat(self, run: Run) -> dict[str, Any]:
        """Keep the design only if somebody chose it."""
        return dict(run.parameters)


class LogPatternsKind(PatternsKind[LogStudy]):
    name = "log_patterns"
    title = "Pattern study"
    question = "Which sequences of activities recur, or set some cases apart?"
    explanation = "Finds the usual sequences, or the steps and results that mark a group or precede an event."
    parameters = LogStudy
    text_columns = ("result",)
    is_standard = judges_results = True
    run_parameters = ("flagged_run",)
    hidden_in_report = ("flagged_count",)
    form = "mining.patterns.forms.on_logs.LogPatternsForm"
    url_segment = "log-patterns"
    routes = "mining.patterns.urls.LOG_ROUTES"

    compute = staticmethod(running.compute_on_log)
    subject = staticmethod(questions.subject_on_log)
    freeze = staticmethod(with_group_frozen)
    attributes = staticmethod(attributes_of)

    def parameters_for(self, dataset: Dataset, given: Mapping[str, object]) -> LogStudy:
        usual = usual_threshold(dataset.version.case_count, given)
        return LogStudy.checked({"min_support": usual, **given})

    def named_activities(self, dataset: Dataset, study: LogStudy) -> list[str]:
        return [*study.required, *study.forbidden, *study.outcome_activities]

    def parameters_after_erasure(self, run: Run, cases: list[Case]) -> dict[str, Any]:
        """Shrink a group of flagged cases that held the patient: it is a count of ranks, which close up."""
        study = LogStudy.model_construct(**run.parameters)
        scores = CaseScore.objects.filter(run=study.flagged_run or 0, trace__case__in=cases)
        if study.flagged_count and (gone := scores.filter(rank__lte=study.flagged_count).count()):
            return {**run.parameters, "flagged_count": study.flagged_count - gone}
        return dict(run.parameters)


ON_LOGS, ON_CLAIMS = LogPatternsKind(), ClaimsPatternsKind()
STUDIES = [ON_LOGS, ON_CLAIMS]
