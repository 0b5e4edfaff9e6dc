"""What physicians see of a monitor, and do with its alerts."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Prefetch, Q, QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.audit.models import Entry
from mining.cases.services import blinding
from mining.models.labels import SampledCase
from mining.models.monitors import Alert, Monitor, Stay
from mining.models.review import Verdict
from mining.monitors.services import judging, locking
from mining.review.services import verdicts

RECORDED_EVERY = timedelta(minutes=30)
CLOCK_GRACE = timedelta(minutes=2)


def with_alerts(stays: QuerySet[Stay]) -> QuerySet[Stay]:
    """Give each stay its `standing_alerts`, the newest last."""
    standing = (
        Alert.objects.filter(state=Alert.State.STANDING).select_related("acknowledged_by").order_by("pk")
    )
    stays = stays.select_related("case").defer("reports")
    return stays.prefetch_related(Prefetch("alerts", standing, "standing_alerts"))


def in_care(member: Member, monitor: Monitor) -> QuerySet[Stay]:
    return with_alerts(_visible_stays(member, monitor).filter(is_closed=False)).order_by(
        "-concern", "-height", "pk"
    )


def with_missed_limits(stays: QuerySet[Stay]) -> QuerySet[Stay]:
    """Give each stay its `missed_limits`: the resolved alerts that say how a time limit was missed."""
    missed = Alert.objects.filter(state=Alert.State.RESOLVED).exclude(outcome="")
    missed = missed.select_related("acknowledged_by").order_by("pk")
    return stays.prefetch_related(Prefetch("alerts", missed, "missed_limits"))


def alerts_of(member: Member, monitor: Monitor) -> QuerySet[Alert]:
    raised = Alert.objects.filter(stay__in=_visible_stays(member, monitor)).order_by("-pk")
    return raised.select_related("stay__case", "acknowledged_by").defer("stay__reports")


def counts(monitor: Monitor) -> dict[str, int]:
    """Count the patients in care, and those with a new or an acknowledged alert."""
    return monitor.stays.filter(is_closed=False, started_at__isnull=False).aggregate(
        in_care=Count("pk"),
        new=Count("pk", filter=Q(concern=Stay.Concern.NEW)),
        acknowledged=Count("pk", filter=Q(concern=Stay.Concern.ACKNOWLEDGED)),
    )


def check_may_see(member: Member, stay: Stay) -> None:
    if stay.is_closed and not _visible_stays(member, stay.monitor).filter(pk=stay.pk).exists():
        blinding.check(member, stay.monitor.dataset)


def is_behind(monitor: Monitor) -> bool:
    """Tell whether no worker runs the clock, or it cannot keep up."""
    return monitor.is_on and monitor.stays.filter(look_at__lt=timezone.now() - CLOCK_GRACE).exists()


def to_review(member: Member, monitor: Monitor) -> QuerySet[Stay]:
    """Return the stays with an alert, not withdrawn, newer than any verdict. Those in care come first."""
    judged = Verdict.objects.filter(
        case=OuterRef("stay__case"), undone_at=None, created_at__gte=OuterRef("raised_at")
    )
    waiting = Alert.objects.filter(~Exists(judged), stay__monitor=monitor).exclude(
        state=Alert.State.WITHDRAWN
    )
    stays = _visible_stays(member, monitor).filter(pk__in=waiting.values("stay"))
    return stays.select_related("case").defer("reports").order_by("is_closed", "-concern", "pk")


@transaction.atomic
def acknowledge(*, actor: Member, stay: Stay, alerts: QuerySet[Alert], at: datetime | None = None) -> None:
    """Acknowledge those of the stay's `alerts` that nobody has acknowledged yet."""
    actor.require(Permission.REVIEW)
    check_may_see(actor, stay)
    locking.lock(stay.monitor)
    now = timezone.now()
    if alerts.filter(acknowledged_at=None).update(
        acknowledged_by=actor.user, acknowledged_at=at or now, changed_at=now
    ):
        _update_concern(stay)
        trail.changed(actor, f"Acknowledged an alert of “{stay.monitor}”", patients=[stay.case.pseudonym])


def acknowledge_seen(*, actor: Member, stay: Stay, newest: int, at: datetime | None = None) -> None:
    """Acknowledge the standing alerts up to the `newest` that was on the screen."""
    seen = stay.alerts.filter(pk__lte=newest, state=Alert.State.STANDING)
    acknowledge(actor=actor, stay=stay, alerts=seen, at=at)


@transaction.atomic
def review(*, actor: Member, stay: Stay, kind: str, note: str, newest: int) -> Verdict:
    """Give a verdict, and acknowledge the alerts seen. They get its time, by which an undo finds them."""
    locking.lock(stay.monitor)  # Before the case, in the same order as an erasure.
    verdict = verdicts.give(actor=actor, case=stay.case, kind=kind, note=note)
    acknowledge_seen(actor=actor, stay=stay, newest=newest, at=verdict.created_at)
    return verdict


@transaction.atomic
def undo_acknowledgements(*, actor: Member, verdict: Verdict) -> None:
    """Take back those that the actor's verdict made. One that was made on its own stays."""
    actor.require(Permission.REVIEW)
    made = Alert.objects.filter(
        stay__case=verdict.case_id, acknowledged_by=actor.user, acknowledged_at=verdict.created_at
    )
    for stay in Stay.objects.filter(pk__in=made.values("stay")).order_by("monitor"):
        locking.lock(stay.monitor)
        made.filter(stay=stay).update(acknowledged_by=None, acknowledged_at=None, changed_at=timezone.now())
        _update_concern(stay)
        what = f"Took back the acknowledgement of an alert of “{stay.monitor}”"
        trail.changed(actor, what, patients=[stay.case.pseudonym])


def _update_concern(stay: Stay) -> None:
    Stay.objects.filter(pk=stay.pk, trouble="").update(concern=judging.concern_of(stay.alerts.all()))


def thin_audit_entry(member: Member, path: str) -> None:
    """Leave out of a polled page's audit entry the patients that a recent entry has for its path."""
    recent = Entry.objects.filter(
        hospital=member.hospital_id,
        patients__overlap=list(member.patients_seen),
        actor=member.user.email,
        kind=Entry.Kind.READ,
        path=path,
        at__gt=timezone.now() - RECORDED_EVERY,
    )
    member.patients_seen.difference_update(*recent.values_list("patients", flat=True))


def _visible_stays(member: Member, monitor: Monitor) -> QuerySet[Stay]:
    """Return the stays but the past ones in the member's blind round, whose alerts are answers."""
    stays = monitor.stays.exclude(started_at=None)
    if round := blinding.blinding_round(member, monitor.dataset):
        under_way = blinding.awaited_raters().filter(user=member.user_id, started=True)
        rated = SampledCase.objects.filter(
            round__dataset=round.dataset_id, round__in=under_way.values("round")
        )
        return stays.exclude(is_closed=True, case__in=rated.values("case"))
    return stays
