"""Giving labels, and the consensus and agreement of several authors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from numpy.typing import NDArray

from careweb.accounts.models import Member, User
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.cases.services import blinding, cases
from mining.engines.parameters import InvalidParameter
from mining.engines.stats import raters
from mining.engines.stats.raters import UNANSWERED
from mining.models.bulk import copy_rows
from mining.models.datasets import Case, Dataset
from mining.models.labels import Label, Round

ADJUDICATOR = 0  # In place of an author's key: whoever adjudicated last.
_ADJUDICATION = Label.Origin.ADJUDICATION.value


class KindGiven(NamedTuple):
    case: int
    author: int
    anomalous: bool
    kind: str


@dataclass(frozen=True, eq=False)
class Answers:
    """The labels in force, as 1, 0 or `UNANSWERED`. Arrays, since a file can label every case."""

    cases: NDArray[np.int64]  # Their keys, in order.
    authors: list[int]
    given: NDArray[np.int8]  # By case and author.
    adjudicated: NDArray[np.int8]

    @classmethod
    def of(cls, rows: Iterable[tuple[int, int, int]]) -> "Answers":
        """Build the table from (case, author, answer) rows, oldest first."""
        case, author, answer = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 3).T
        cases, row = np.unique(case, return_inverse=True)
        authors = np.union1d(author, [ADJUDICATOR])
        table = np.full((len(cases), len(authors)), UNANSWERED, np.int8)
        table[row, np.searchsorted(authors, author)] = answer  # Of repeats, the last is assigned.
        return cls(cases, authors[1:].tolist(), table[:, 1:], table[:, 0])

    @cached_property
    def consensus(self) -> NDArray[np.int8]:
        """The adjudication, or else the majority. A tied case stays unanswered."""
        yes, no = self._votes
        majority = np.where(yes == no, UNANSWERED, yes > no).astype(np.int8)
        return np.where(self.adjudicated == UNANSWERED, majority, self.adjudicated)

    @property
    def is_tied(self) -> NDArray[np.bool_]:
        return (self.consensus == UNANSWERED) & (self._votes[0] > 0)

    @property
    def counts(self) -> dict[str, int]:
        kinds = {
            "labelled": self.consensus != UNANSWERED,
            "anomalous": self.consensus == 1,
            "tied": self.is_tied,
        }
        return {kind: int(cases.sum()) for kind, cases in kinds.items()}

    @cached_property
    def disputed(self) -> list[int]:
        """The keys of the cases on which authors disagree. Those still to adjudicate come first."""
        is_split, is_open = np.logical_and(*self._votes), self.adjudicated == UNANSWERED
        return self.cases[is_split & is_open].tolist() + self.cases[is_split & ~is_open].tolist()

    def on(self, case: int) -> tuple[list[tuple[str, bool]], bool | None]:
        """Return each author's name with their answer on a case, and its adjudication."""
        row = np.searchsorted(self.cases, case)
        said = ((name, self.given[row, column]) for column, name in self._names)
        settled = None if self.adjudicated[row] == UNANSWERED else bool(self.adjudicated[row])
        return [(name, bool(answer)) for name, answer in said if answer != UNANSWERED], settled

    def agreement(self) -> list[tuple[str, raters.RaterAgreement]]:
        """Return Cohen's kappa for each pair of authors, after Fleiss's if there are more than two."""
        shared = self.given[np.add(*self._votes) > 1]
        authors = [(column, name) for column, name in self._names if (shared[:, column] != UNANSWERED).any()]
        found = [("All (Fleiss)", raters.fleiss(shared))] if len(authors) > 2 else []
        for (i, first), (j, second) in combinations(authors, 2):
            found.append((f"{first} and {second}", raters.cohen(shared[:, i], shared[:, j])))
        return [(who, agreement) for who, agreement in found if agreement]

    @cached_property
    def _votes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each case's number of votes for anomalous, and for normal."""
        return (self.given == 1).sum(axis=1), (self.given == 0).sum(axis=1)

    @cached_property
    def _names(self) -> list[tuple[int, str]]:
        """Each author's column and name, in order of name."""
        users = User.objects.filter(pk__in=self.authors).order_by("name", "pk")
        return [(self.authors.index(user.pk), user.name) for user in users]


def labels_in(dataset: Dataset, round: Round | None) -> QuerySet[Label]:
    """Return the labels of one round, or with no round those given outside any."""
    return Label.objects.filter(case__dataset=dataset, round=round)


def answers_in(dataset: Dataset, round: Round | None) -> Answers:
    rows = labels_in(dataset, round).exclude(origin=Label.Origin.SEEN).order_by("pk")
    return Answers.of(
        (
            case,
            ADJUDICATOR if origin == _ADJUDICATION else author,
            UNANSWERED if anomalous is None else anomalous,
        )
        for case, author, origin, anomalous in rows.values_list("case", "author", "origin", "anomalous")
    )


def kinds_in(dataset: Dataset, round: Round | None) -> list[KindGiven]:
    """Return each author's latest label, where it names a kind."""
    labels = labels_in(dataset, round).exclude(origin=Label.Origin.SEEN)
    rows = labels.filter(case__in=labels.exclude(kind="").values("case")).order_by("pk")
    fields = "case", "author", "origin", "anomalous", "kind"
    latest = {
        (case, ADJUDICATOR if origin == _ADJUDICATION else author): (anomalous, kind)
        for case, author, origin, anomalous, kind in rows.values_list(*fields)
    }
    return [KindGiven(*who, bool(anomalous), kind) for who, (anomalous, kind) in latest.items() if kind]


def agreed_kinds(answers: Answers, given: Iterable[KindGiven]) -> dict[int, str]:
    """Map case to kind: the adjudicator's, or else the commonest among authors whose answer prevailed."""
    prevailed = dict(zip(answers.cases.tolist(), answers.consensus.tolist(), strict=True))
    votes = defaultdict[int, Counter[str]](Counter)
    for it in given:
        if prevailed.get(it.case) == it.anomalous:
            votes[it.case][it.kind] += len(answers.authors) + 1 if it.author == ADJUDICATOR else 1
    leading = ((case, [*counts.most_common(2), ("", 0)]) for case, counts in votes.items())
    return {case: first[0] for case, (first, second, *_) in leading if first[1] > second[1]}


def history(member: Member, labels: QuerySet[Label]) -> QuerySet[Label]:
    """Return the labels newest first, without the rounds that the member has yet to do."""
    visible = labels.filter(~Q(round__in=blinding.rounds_to_do(member)))
    return visible.select_related("case", "author", "round").order_by("-pk")


@transaction.atomic
def annotate(
    *,
    actor: Member,
    case: Case,
    anomalous: bool | None,
    kind: str = "",
    origin: Label.Origin = Label.Origin.PAGE,
    round: Round | None = None,
) -> None:
    actor.require(Permission.ANNOTATE)
    if kind and (anomalous is None or (kind == Label.Kind.CARE_PROBLEM and not anomalous)):
        raise InvalidParameter("kind", "A kind needs a label, and a care problem is anomalous.")
    case.labels.create(
        round=round,
        author=actor.user,
        origin=origin,
        anomalous=anomalous,
        kind=kind,
        created_at=timezone.now(),
    )
    # Not the answer: a rater may be an admin, who reads the trail.
    trail.changed(actor, f"Labelled a case of {case.dataset}", patients=[case.pseudonym])


def annotate_many(
    author: User, anomalous: Mapping[int, bool], origin: Label.Origin, kinds: Mapping[int, str] | None = None
) -> None:
    """Store one author's labels, given by case key."""
    now, kinds = timezone.now(), kinds or {}
    rows = ((case, author.pk, origin.value, it, kinds.get(case, ""), now) for case, it in anomalous.items())
    copy_rows(Label, ["case", "author", "origin", "anomalous", "kind", "created_at"], rows)


def label_history(member: Member, log: Dataset, search: str | None = None) -> QuerySet[Label]:
    """Return every change to the log's labels, newest first."""
    found = Label.objects.filter(cases.matching(member, search), case__dataset=log)
    return cases.exact_first(member, history(member, found), search)
