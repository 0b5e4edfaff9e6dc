"""Which cases of a run are flagged."""

from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.engines import words
from mining.engines.anomaly.paper.threshold import propose_theta
from mining.models.anomaly import Threshold
from mining.models.studies import Run
from mining.services.bulk import load_arrays


def cut(run: Run, theta: float) -> None:
    normality = load_arrays(run, "normality")
    flagged = int((normality["chosen"] < theta).sum())
    swept = (normality["sweep"] < theta).sum(axis=-1).tolist()
    Threshold.objects.update_or_create(run=run, defaults={"theta": theta, "flagged": flagged, "swept": swept})
    run.headline = f"{words.part_of_whole(flagged, run.version.case_count)} cases stand out as unusual."
    run.save(update_fields=["headline"])


@transaction.atomic
def move(*, actor: Member, run: Run, theta: float) -> None:
    actor.require(Permission.RUN_STUDIES)
    cut(run, theta)
    trail.changed(actor, f"Moved θ of {run} to {theta:g}")


def theta_flagging(run: Run, count: int) -> float:
    """Flags this many cases, or fewer where the next ones tie."""
    return propose_theta(load_arrays(run, "normality")["chosen"], count / run.version.case_count)
