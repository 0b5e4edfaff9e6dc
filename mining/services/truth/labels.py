"""Giving labels, and what several authors' labels amount to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from careweb.accounts.models import Member, User
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.engines.stats import raters
from mining.models.datasets import Case, Dataset
from mining.models.truth import Label, Round
from mining.services.bulk import copy_rows
from mining.services.truth import blinding


@dataclass(frozen=True)
class Answers:
    """The labels in force, by case key: each author's, and the adjudicated one."""

    given: dict[int, dict[int, bool]] = field(default_factory=lambda: defaultdict(dict))
    adjudicated: dict[int, bool] = field(default_factory=dict)

    @property
    def truth(self) -> dict[int, bool]:
        """The adjudication, or else the majority. A tied case stays unlabelled."""
        votes = ((case, 2 * sum(said.values()) - len(said)) for case, said in self.given.items())
        return {case: lead > 0 for case, lead in votes if lead} | self.adjudicated

    @property
    def disputed(self) -> list[int]:
        """Those still to adjudicate come first."""
        split = (case for case, said in self.given.items() if len(set(said.values())) > 1)
        return sorted(split, key=lambda case: (case in self.adjudicated, case))

    def agreement(self) -> list[tuple[str, raters.Agreement]]:
        """Cohen's kappa for each pair of authors, after Fleiss's if there are more than two."""
        shared = [said for said in self.given.values() if len(said) > 1]
        authors = list(
            User.objects.filter(pk__in={author for said in shared for author in said}).order_by("name")
        )
        if not authors:
            return []
        table = np.array(
            [[said.get(author.pk, raters.UNANSWERED) for author in authors] for said in shared], int
        )
        found = [("All (Fleiss)", raters.fleiss(table))] if len(authors) > 2 else []
        for (i, first), (j, second) in combinations(enumerate(authors), 2):
            found.append((f"{first} and {second}", raters.cohen(table[:, i], table[:, j])))
        return [(who, agreement) for who, agreement in found if agreement]


def labels_in(dataset: Dataset, round: Round | None) -> QuerySet[Label]:
    """Those of one round, or else those given outside any."""
    return Label.objects.filter(case__dataset=dataset, round=round)


def answers_in(dataset: Dataset, round: Round | None) -> Answers:
    rows = labels_in(dataset, round).exclude(origin=Label.Origin.SEEN).order_by("pk")
    latest = {
        (case, None if origin == Label.Origin.ADJUDICATION else author): anomalous
        for case, author, origin, anomalous in rows.values_list("case", "author", "origin", "anomalous")
    }
    answers = Answers()
    for (case, author), anomalous in latest.items():
        if anomalous is None:
            continue
        if author is None:
            answers.adjudicated[case] = anomalous
        else:
            answers.given[case][author] = anomalous
    return answers


def history(member: Member, labels: QuerySet[Label]) -> QuerySet[Label]:
    """Newest first, without the rounds that the member has yet to do."""
    visible = labels.filter(~Q(round__in=blinding.rounds_to_do(member)))
    return visible.select_related("case", "author", "round").order_by("-pk")


@transaction.atomic
def annotate(
    *,
    actor: Member,
    case: Case,
    anomalous: bool | None,
    origin: Label.Origin = Label.Origin.PAGE,
    round: Round | None = None,
) -> None:
    actor.require(Permission.ANNOTATE)
    case.labels.create(
        round=round, author=actor.user, origin=origin, anomalous=anomalous, created_at=timezone.now()
    )
    # Not the answer: a rater may be an admin, who reads the trail.
    trail.changed(actor, f"Labelled a case of {case.dataset}", patients=[case.pseudonym])


def annotate_many(author: User, anomalous: Mapping[int, bool], origin: Label.Origin) -> None:
    """By case key."""
    now = timezone.now()
    rows = ((case, author.pk, origin.value, answer, now) for case, answer in anomalous.items())
    copy_rows(Label, ["case", "author", "origin", "anomalous", "created_at"], rows)
