"""Blinding: hides scores, reasons and colleagues' answers from a rater who is in the middle of a round."""

from django.db.models import F, QuerySet
from django.urls import reverse

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission, roles_with
from careweb.errors import Refusal
from mining.models.datasets import Dataset
from mining.models.labels import Rater, Round


class Blinded(Refusal):
    def __init__(self, round: Round) -> None:
        super().__init__(
            f"You are labelling blind in “{round}”. Results and labels of {round.dataset} are hidden "
            "from you until you finish that round."
        )
        self.url = reverse("labels:label", args=[round.dataset.hospital_id, round.pk])
        self.action = "Go on labelling"


def awaited_raters() -> QuerySet[Rater]:
    """Return the raters who have yet to finish, and still can.

    It goes by their stored roles, since a token has only one.
    """
    return Rater.objects.filter(
        finished=False,
        round__dataset__deletion=None,
        user__memberships__hospital=F("round__dataset__hospital"),
        user__memberships__roles__overlap=roles_with(Permission.ANNOTATE),
    )


def blinding_round(member: Member, dataset: Dataset) -> Round | None:
    if not _has_unfinished_round(member):
        return None
    return dataset.rounds.filter(pk__in=_under_way(member).values("round")).first()


def blinded_logs(member: Member) -> set[int]:
    """Return the keys of the logs that have a `blinding_round`."""
    if not _has_unfinished_round(member):
        return set()
    return set(_under_way(member).values_list("round__dataset", flat=True))


def check(member: Member, dataset: Dataset) -> None:
    if round := blinding_round(member, dataset):
        raise Blinded(round)


def rounds_to_do(member: Member) -> set[int]:
    """Return the keys of the member's unfinished rounds, whose sample and answers are hidden from them."""
    if not _has_unfinished_round(member):
        return set()
    return set(awaited_raters().filter(user=member.user_id).values_list("round", flat=True))


def _under_way(member: Member) -> QuerySet[Rater]:
    return awaited_raters().filter(user=member.user_id, started=True)


def _has_unfinished_round(member: Member) -> bool:
    """Return whether the member has a round to finish. Every page of results asks, so it has no joins."""
    return Rater.objects.filter(user=member.user_id, finished=False).exists()
