"""The anomaly study. Its threshold can be moved after a run, and can be given in three ways."""

from collections.abc import Mapping
from typing import Any

from django.urls import reverse

from mining.anomaly.report import anomaly_sections
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import computing, erasing, picks
from mining.engines.anomaly.context.scoring import MIN_CASES
from mining.engines.anomaly.parameters import DEFAULT_SHARE, AnomalyParameters
from mining.models.datasets import Case, Dataset
from mining.models.studies import Run
from mining.studies import menu
from mining.studies.services.kinds import CaseFinding, RefittableKind

THRESHOLDS = ("theta", "cases", "share")  # The first that is set decides.


class AnomalyKind(RefittableKind[AnomalyParameters]):
    name = "anomaly"
    title = "Anomaly study"
    question = "Which patients had unusual care?"
    explanation = (
        "Ranks the cases, gives the reasons for each, and queues those with a strong deviation for review."
    )
    topic = "Unusual care"
    menu_item = menu.UNUSUAL_CARE
    is_standard = judges_results = can_be_refreshed = True
    min_cases = MIN_CASES
    api_defaults = {"share": DEFAULT_SHARE}  # As for the command. A script may count on some flags.
    parameters = AnomalyParameters
    results = AnomalyResults
    text_columns = ("result", "resource")
    hidden_in_report = ("cases", "share")
    form = "mining.anomaly.forms.AnomalyForm"
    base_template = "anomaly/base.html"
    routes = "mining.anomaly.urls.STUDY_ROUTES"

    compute = staticmethod(computing.compute)
    report = staticmethod(anomaly_sections)
    drop_case = staticmethod(erasing.drop_case)
    refit = staticmethod(erasing.refit)

    def finding(self, run: Run, case: Case) -> CaseFinding | None:
        if not (score := run.scores.filter(trace__case=case).first()):
            return None
        is_flagged = score.rank <= run.threshold.flagged
        place = f"number {score.rank:,} of {run.version.case_count:,}, {AnomalyResults(run).order_in_words}."
        return CaseFinding(
            run,
            f"Flagged: {place}" if is_flagged else f"Not flagged: {place}",
            reverse("anomaly:case", args=[run.job.hospital_id, run.pk, case.pseudonym]),
            [reason.text for reason in score.reasons.all()] if is_flagged else (),
        )

    def freeze(self, dataset: Dataset, parameters: AnomalyParameters) -> AnomalyParameters:
        """Fill in the default share, where there is one."""
        if parameters.flags_strong:
            return parameters
        return parameters.model_copy(update={"share": parameters.share_to_flag})

    def parameters_in_force(self, run: Run) -> dict[str, Any]:
        """Return the parameters, with only the threshold that now decides."""
        others = {name: value for name, value in run.parameters.items() if name not in THRESHOLDS}
        return others | _threshold(run)

    def parameters_shown(self, run: Run) -> dict[str, Any]:
        """Add the θ at which a run by similarity is cut, however it was chosen."""
        shown = self.parameters_in_force(run)
        if AnomalyResults(run).by_context:
            return shown
        del shown["rank_by"]
        return shown | ({"theta": run.threshold.theta} if hasattr(run, "threshold") else {})

    def parameters_to_repeat(self, run: Run) -> dict[str, Any]:
        """Rank by priority after a run from before there was one, for which nobody chose the score."""
        had_no_choice = run.summary and not AnomalyResults(run).has_priority
        kept = {"share": run.parameters.get("share")}  # Also where another threshold overrules it.
        return kept | self.parameters_in_force(run) | ({"rank_by": "priority"} if had_no_choice else {})

    def revise(self, parameters: Mapping[str, Any], changes: Mapping[str, Any]) -> AnomalyParameters:
        """Let a newly given threshold take the place of an older one that would overrule it."""
        given = next((place for place, name in enumerate(THRESHOLDS) if changes.get(name) is not None), 0)
        return super().revise({**parameters, **dict.fromkeys(THRESHOLDS[:given])}, changes)

    def inherit(self, earlier: Run, run: Run) -> None:
        """Pass on which labels picked the threshold, since they cannot measure it in a later run either."""
        if _threshold(run) == _threshold(earlier):
            is_cut = hasattr(earlier, "threshold")
            run.inherited_picks = sorted(picks.picked_by(earlier) if is_cut else earlier.inherited_picks)
            run.save(update_fields=["inherited_picks"])


def _threshold(run: Run) -> dict[str, Any]:
    if hasattr(run, "threshold") and run.threshold.setting:
        return dict(run.threshold.setting)
    usable = THRESHOLDS[1:] if AnomalyResults(run).by_context else THRESHOLDS
    return next(({name: value} for name in usable if (value := run.parameters.get(name)) is not None), {})


STUDIES = [AnomalyKind()]
