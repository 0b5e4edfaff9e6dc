"""Thresholds picked on labels. The labels that picked one cannot also measure it."""

import math

from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import thresholds
from mining.models.studies import Run


@transaction.atomic
def apply_threshold(*, actor: Member, run: Run, count: int, label_set: str) -> None:
    """Flag this many cases, and record the key of the label set that picked the number."""
    actor.require(Permission.RUN_STUDIES)
    thresholds.set_count(actor=actor, run=run, count=count)
    record(run, label_set)


def record(run: Run, label_set: str) -> None:
    """Note that this label set picked the threshold now in force."""
    field = AnomalyResults(run).ranked_field
    lowest = run.scores.filter(rank=run.threshold.flagged).values_list(field, flat=True).first()
    run.threshold_picks.get_or_create(label_set=label_set, lowest_score=lowest)


def picked_by(run: Run) -> set[str]:
    """Return the keys of the label sets that picked the threshold now in force."""
    if not (picks := list(run.threshold_picks.all())):
        return set()
    flagged, field = run.threshold.flagged, AnomalyResults(run).ranked_field
    score_at = dict(run.scores.filter(rank__in=[flagged, flagged + 1]).values_list("rank", field))
    highest_unflagged, lowest_flagged = score_at.get(flagged + 1, -math.inf), score_at.get(flagged, math.inf)
    return {
        pick.label_set
        for pick in picks
        if highest_unflagged
        < (math.inf if pick.lowest_score is None else pick.lowest_score)
        <= lowest_flagged
    }
