"""The cases assigned to a physician, whatever has become of the study that flagged them."""

from django.db.models import Exists, OuterRef, Q

from careweb.accounts.models import Member
from mining.cases.services import blinding
from mining.models.anomaly import CaseScore
from mining.models.datasets import Case, Trace, of_hospital
from mining.models.review import Verdict
from mining.review.services import under_review


def waiting(member: Member) -> list[Case]:
    """Return the cases with no verdict since they were assigned, the longest waiting first."""
    since = Q(created_at__gte=OuterRef("assignment__assigned_at")) | Q(case__assignment__assigned_at=None)
    found = Case.objects.filter(
        ~Exists(Verdict.objects.filter(since, case=OuterRef("pk"), undone_at=None)),
        Exists(Trace.objects.filter(case=OuterRef("pk"))),
        of_hospital(member.hospital),
        assignment__reviewer=member,
        assignment__until=None,
    )
    cases = list(found.select_related("dataset").order_by("assignment__assigned_at", "pk"))
    hidden = {log for log in {case.dataset for case in cases} if blinding.blinding_round(member, log)}
    return [case for case in cases if case.dataset not in hidden]


def score_of(member: Member, case: Case) -> CaseScore | None:
    """Return the case's score in a run under review, or else in the newest run that holds it."""
    scores = CaseScore.objects.filter(trace__case=case, run__in=under_review.finished_runs(member))
    scores = scores.select_related("run", "trace__case").order_by("-run")
    return scores.filter(run__in=under_review.runs(member, case.dataset)).first() or scores.first()
