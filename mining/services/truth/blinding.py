"""Keeps scores, reasons and colleagues' answers from a rater who is in the middle of a round."""

from django.urls import reverse

from careweb.accounts.models import Member
from mining.engines.errors import Refusal
from mining.models.datasets import Dataset
from mining.models.truth import Rater, Round


class Blinded(Refusal):
    def __init__(self, round: Round) -> None:
        super().__init__(
            f"You are labelling blind in “{round}”. Results and labels of {round.dataset} are hidden "
            "from you until you finish that round."
        )
        self.address = reverse("truth:label", args=[round.dataset.hospital_id, round.pk])
        self.action = "Go on labelling"


def blinding_round(member: Member, dataset: Dataset) -> Round | None:
    return dataset.rounds.filter(
        raters__user=member.user_id, raters__started=True, raters__finished=False
    ).first()


def check(member: Member, dataset: Dataset) -> None:
    if round := blinding_round(member, dataset):
        raise Blinded(round)


def rounds_to_do(member: Member) -> set[int]:
    """Their sample and answers stay hidden from the member even before starting."""
    return set(Rater.objects.filter(user=member.user_id, finished=False).values_list("round", flat=True))
