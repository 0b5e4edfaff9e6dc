"""Evaluation of an anomaly run against a label set. Nothing is stored, so a new label shows at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db.models import Exists, F, OuterRef, QuerySet
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import picks
from mining.cases.services import blinding, saved
from mining.datasets.services.logs.columns import load_case_keys
from mining.engines.anomaly.parameters import RANKINGS
from mining.engines.criteria.cohorts import Definition
from mining.engines.stats import accuracy
from mining.engines.stats.accuracy import Curve, Estimate, Sample
from mining.engines.stats.raters import UNANSWERED
from mining.labels.services import labels
from mining.models.datasets import Dataset
from mining.models.labels import Label, Round
from mining.models.review import Verdict
from mining.models.studies import Run
from mining.review.services import verdicts
from mining.studies.services import sharing

MEASURES = {
    "precision": ("Precision", "Flagged cases that are anomalous"),
    "sensitivity": ("Sensitivity", "Anomalous cases that are flagged"),
    "specificity": ("Specificity", "Normal cases that are not flagged"),
    "f1": ("F1", "Precision and sensitivity in one figure"),
    "agreement": ("Agreement (the paper’s recall)", "Cases whose flag matches their label"),
    "baseline": ("Do-nothing baseline", "The agreement of flagging nobody"),
}
CELL_TITLES = {
    "true_positives": "Flagged, and anomalous",
    "false_positives": "Flagged, but normal",
    "false_negatives": "Not flagged, but anomalous",
    "true_negatives": "Not flagged, and normal",
}
_ANOMALOUS_VERDICTS = [Verdict.Kind.CARE_PROBLEM, Verdict.Kind.JUSTIFIED, Verdict.Kind.DATA_ERROR]
KIND_TITLES = {
    "care_problem": "Care problems",
    "data_error": "Data errors",
    "justified": "Justified deviations",
    "unnamed": "Anomalous, of no agreed kind",
}
# To speak for a run, labels are on or drawn from this share of its cases, and a round has enough of them.
MIN_COVERAGE, MIN_LABELS_PER_STRATUM = 0.9, 10


@dataclass(frozen=True)
class LabelSet:
    """The labels from one source: a round, annotations or verdicts.

    Sets are never pooled: each was gathered in its own way, and supports its own conclusions.
    """

    key: str
    title: str
    round: Round | None = None
    is_provisional: bool = False  # A rater has yet to finish the round.


ANNOTATIONS = LabelSet("annotations", "Annotations")
VERDICTS = LabelSet("verdicts", "Review verdicts")


class KindCount(NamedTuple):
    """The labelled cases of one kind."""

    kind: str
    title: str
    flagged: int
    unflagged: int


class RankingAccuracy(NamedTuple):
    """How well one ranking does. The last three are None where no label is of that kind."""

    ranking: str
    title: str
    average_precision: float
    care_average_precision: float | None
    # The shares of these that it finds, when it flags as many cases as the run does.
    care_problems: float | None
    data_errors: float | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A run's flags against one label set. The arrays have an entry for each labelled case."""

    run: Run
    label_set: LabelSet
    sample: Sample
    case: NDArray[np.int64]
    position: NDArray[np.int64]
    rank: NDArray[np.int64]
    kind: NDArray[np.str_]  # A key of `KIND_TITLES`, or empty for a normal case that has none.
    tied: int  # The run's cases that are left out because their authors are evenly split.
    picked_by: frozenset[str] = frozenset()  # The keys of the sets that picked the threshold.

    def half(self, picking: bool) -> "Evaluation":
        """Return the half of the cases that picks a threshold, or the held-out half.

        Keys follow the pseudonyms, so their parity is as good as a coin, and never changes.
        """
        kept = (self.case % 2 == 0) == picking
        arrays = {name: getattr(self, name)[kept] for name in ("case", "position", "rank", "kind")}
        return replace(self, sample=self.sample.where(kept), **arrays)

    @cached_property
    def flagged(self) -> NDArray[np.bool_]:
        return self.rank <= self.run.threshold.flagged

    @cached_property
    def cells(self) -> NDArray[np.int64]:
        return accuracy.cell_of(self.sample.anomalous, self.flagged)

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(accuracy.CELLS, np.bincount(self.cells, minlength=4).tolist(), strict=True))

    @property
    def is_one_sided(self) -> bool:
        """Whether only flagged, or only unflagged, cases have labels. Then only precision is given."""
        both_exist = 0 < self.run.threshold.flagged < self.run.version.case_count
        lopsided = both_exist and (self.flagged.all() or not self.flagged.any())
        has_gap = not (len(self.case) and self.sample.covers_every_stratum)
        return bool(lopsided) or has_gap or self.label_set == VERDICTS

    @property
    def cases_used(self) -> int:
        """How many labelled cases the measures rest on. Precision alone uses only the flagged ones."""
        return int(self.flagged.sum()) if self.is_one_sided else len(self.case)

    @property
    def is_representative(self) -> bool:
        """Whether the labels speak for all of the run's cases."""
        round, minimum = self.label_set.round, MIN_COVERAGE * self.run.version.case_count
        if not round:
            return len(self.case) >= minimum
        enough = np.minimum(MIN_LABELS_PER_STRATUM, self.sample.stratum_sizes)
        return sum(round.stratum_sizes) >= minimum and bool(np.all(self.sample.labelled >= enough))

    @property
    def strength(self) -> tuple[bool, bool, bool, int]:
        """How well the labels support the figures, for comparing sets: greater is better."""
        is_final = bool(len(self.case)) and not self.label_set.is_provisional
        if self.is_one_sided:
            return is_final, False, False, self.cases_used
        return is_final, True, self.is_representative, len(self.case)

    @cached_property
    def measures(self) -> dict[str, Estimate | None]:
        measures = accuracy.measures(self.sample, self.flagged)
        return {"precision": measures["precision"]} if self.is_one_sided else measures

    @property
    def rows(self) -> list[tuple[str, str, Estimate | None]]:
        return [(name, meaning, self.measures.get(key)) for key, (name, meaning) in MEASURES.items()]

    @property
    def caveats(self) -> Iterator[str]:
        """What a reader must know about these labels. It has no counts, so a report can print it."""
        if self.label_set.is_provisional:
            yield "The round is not finished, so these figures are provisional."
        if self.label_set.round:
            yield "The labels are blind. The estimates weight each case by its chance of being drawn."
            if self.label_set.round.version_id != self.run.version_id:
                yield "The round was drawn from another version or cohort, and applies to the cases in both."
        elif self.label_set == VERDICTS:
            yield (
                "Physicians saw the score before their verdict, which may have swayed them. Care problems, "
                "justified deviations and data errors count as anomalous; unsure ones are left out."
            )
        elif len(self.case) < self.run.version.case_count:
            yield "The figures describe the labelled cases only, which may not be a fair sample."
        synthetic = labels.labels_in(self.run.study.dataset, None).filter(origin=Label.Origin.SYNTHETIC)
        if self.label_set == ANNOTATIONS and synthetic.exists():
            yield "The labels are synthetic: they mark the anomalies that were planted."
        if self.tied:
            yield "Cases with as many answers for anomalous as for normal are tied, and left out."
        if self.label_set == VERDICTS:
            yield "Verdicts measure only precision, since unflagged cases are not reviewed at random."
        elif self.is_one_sided:
            yield "Only precision can be measured until both flagged and unflagged cases are labelled."
        if self.label_set.key in self.picked_by:
            yield "The threshold was picked on half of these labels, so only the other half is counted here."
        elif self.picked_by:
            yield "The threshold was picked on another set of labels, which may cover some of these cases."

    @cached_property
    def scores(self) -> dict[str, NDArray[np.float64]]:
        """The scores of all the run's cases, by method and position."""
        return dict(AnomalyResults(self.run).scores())

    @cached_property
    def curves(self) -> dict[str, Curve]:
        curves = {
            method: accuracy.curve(self.sample, it[self.position]) for method, it in self.scores.items()
        }
        return {} if self.is_one_sided else {method: curve for method, curve in curves.items() if curve}

    @cached_property
    def kind_counts(self) -> list[KindCount]:
        """The labelled cases by kind, if any label names one."""
        of_kind = {kind: self.flagged[self.kind == kind] for kind in KIND_TITLES}
        found = [
            KindCount(kind, KIND_TITLES[kind], int(it.sum()), int((~it).sum()))
            for kind, it in of_kind.items()
            if len(it)
        ]
        return found if any(it.kind != "unnamed" for it in found) else []

    @cached_property
    def rankings(self) -> list[RankingAccuracy]:
        return [self._accuracy_of(name) for name in RANKINGS if name in self.curves]

    def _accuracy_of(self, ranking: str) -> RankingAccuracy:
        scores, weights = self.scores[ranking], self.sample.weights
        chance = accuracy.chance_of_flag(scores, self.run.threshold.flagged)[self.position]
        is_care, is_error = (self.kind == kind for kind in Label.Kind.values)
        care = accuracy.curve_among(self.sample, scores[self.position], is_care, self.kind != "unnamed")
        return RankingAccuracy(
            ranking,
            RANKINGS[ranking],
            self.curves[ranking].average_precision,
            care.average_precision if care else None,
            *(
                float(np.average(chance[it], weights=weights[it])) if it.any() else None
                for it in (is_care, is_error)
            ),
        )

    def flagged_at(self, scores: NDArray[np.float64]) -> NDArray[np.int64]:
        """Count the run's cases that score at least each of these, by its own method."""
        return np.searchsorted(
            np.sort(-self.scores[AnomalyResults(self.run).ranked_by]), -scores, side="right"
        )

    def agreement_by_theta(self, thetas: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the agreement of the paper's method, indexed [measure, k, θ]."""
        normality = AnomalyResults(self.run).sweep().normality[..., self.position]
        return accuracy.agreement_by_threshold(self.sample, normality, thetas)

    def agreement_at_equal_counts(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the agreement of each row of scores, when it flags as many cases as the run does."""
        chance = accuracy.chance_of_flag(scores, self.run.threshold.flagged)[..., self.position]
        right = np.where(self.sample.anomalous, chance, 1 - chance)
        return np.average(right, axis=-1, weights=self.sample.weights)


def label_sets(member: Member, dataset: Dataset) -> list[LabelSet]:
    """Return the label sets that have labels, and that the member may see."""
    return _label_sets(member, dataset, dataset.rounds.exclude(pk__in=blinding.rounds_to_do(member)))


def finished_label_sets(dataset: Dataset) -> list[LabelSet]:
    """Return the label sets that every role may see, without any unfinished round."""
    return [it for it in _label_sets(None, dataset, dataset.rounds.all()) if not it.is_provisional]


def _label_sets(member: Member | None, dataset: Dataset, rounds: QuerySet[Round]) -> list[LabelSet]:
    answers = Label.objects.filter(round=OuterRef("pk"), anomalous__isnull=False)
    answered = rounds.filter(Exists(answers.exclude(origin=Label.Origin.SEEN))).order_by("-pk")
    awaited = Exists(blinding.awaited_raters().filter(round=OuterRef("pk")))
    sets = [
        LabelSet(f"round-{round.pk}", f"Blind round: {round}", round, round.is_awaited)
        for round in answered.annotate(is_awaited=awaited, cohort=F("version__source__definition"))
        if _may_see_sample(member, dataset, round.cohort)
    ]
    if labels.labels_in(dataset, None).exists():
        sets.append(ANNOTATIONS)
    if Verdict.objects.filter(case__dataset=dataset, undone_at=None).exists():
        sets.append(VERDICTS)
    return sets


def _may_see_sample(member: Member | None, dataset: Dataset, cohort: dict[str, object] | None) -> bool:
    """Return whether the member may see which cases a round drew.

    Being drawn from a cohort tells a patient's values of the attributes that it asks about.
    """
    unshared = saved.unshared_attributes(dataset, Definition.checked(cohort or {}))
    return sharing.sees_everything(member) or not unshared


def evaluate_best(run: Run, sets: Sequence[LabelSet]) -> Evaluation:
    """Evaluate the run against whichever set best supports the figures. Of equals, the first."""
    found = [evaluate(run, it) for it in sets if it != VERDICTS]
    # Verdicts give only precision, so they need not be read beside a final set that gives more.
    if VERDICTS in sets and all(it.is_one_sided or it.label_set.is_provisional for it in found):
        found.append(evaluate(run, VERDICTS))
    return max(found, key=lambda it: it.strength)


def evaluate_by_key(member: Member, run: Run, key: str | None) -> Evaluation:
    """Evaluate the run against the set with this key, or against the best if there is no key."""
    sets = label_sets(member, run.study.dataset)
    if not (named := [it for it in sets if key in (None, it.key)]):
        raise Refusal(f"The log has no such labels. It has: {', '.join(it.key for it in sets) or 'none'}.")
    return evaluate_best(run, named)


def evaluate(run: Run, label_set: LabelSet) -> Evaluation:
    dataset, round = run.study.dataset, label_set.round
    if label_set == VERDICTS:
        answers, kinds = _verdicts(run)
    else:
        answers, kinds = labels.answers_in(dataset, round), labels.kinds_in(dataset, round)
    labelled = answers.cases[answers.consensus != UNANSWERED]
    ranking = AnomalyResults(run).ranking()
    ranked = load_case_keys(run.version)[ranking]
    places = np.flatnonzero(np.isin(ranked, labelled))
    case = ranked[places]
    anomalous = answers.consensus[np.searchsorted(answers.cases, case)] == 1
    if round:
        sample = _stratified_sample(round, labelled.tolist(), case.tolist(), anomalous)
    else:
        sample = Sample.unweighted(anomalous)
    tied = int(np.isin(ranked, answers.cases[answers.is_tied]).sum())
    kind = np.where(anomalous, "unnamed", "")
    if kinds:
        agreed = labels.agreed_kinds(answers, kinds)
        kind = np.array([agreed.get(*it) for it in zip(case.tolist(), kind.tolist(), strict=True)], str)
    return Evaluation(run, label_set, sample, case, ranking[places], places + 1, kind, tied)


def held_out(labelled: Evaluation) -> Evaluation:
    """Leave out the half of the cases that picked the threshold, if it was this set that did."""
    labelled = replace(labelled, picked_by=frozenset(picks.picked_by(labelled.run)))
    return labelled.half(picking=False) if labelled.label_set.key in labelled.picked_by else labelled


def _stratified_sample(
    round: Round, labelled: Iterable[int], in_run: list[int], anomalous: NDArray[np.bool_]
) -> Sample:
    """Return a round's labels as a sample of the run's cases.

    A run on a cohort holds only part of each stratum: the part that its labelled cases suggest.
    """
    stratum_of, strata = dict(round.sample.values_list("case", "stratum")), len(round.stratum_sizes)
    everywhere, here = (np.array([stratum_of[key] for key in keys], np.int64) for keys in (labelled, in_run))
    total, kept = (np.bincount(it, minlength=strata) for it in (everywhere, here))
    share = np.divide(kept, total, out=np.ones(strata), where=total > 0)
    return Sample(anomalous, here, (share * round.stratum_sizes).tolist())


def _verdicts(run: Run) -> tuple[labels.Answers, list[labels.KindGiven]]:
    rows = verdicts.standing_in(run).exclude(kind=Verdict.Kind.UNSURE).values_list("case", "reviewer", "kind")
    given = [labels.KindGiven(case, who, kind in _ANOMALOUS_VERDICTS, kind) for case, who, kind in rows]
    return labels.Answers.of(it[:3] for it in given), [it for it in given if it.anomalous]
