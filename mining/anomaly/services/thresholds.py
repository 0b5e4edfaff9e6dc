"""Which cases of a run are flagged."""

from decimal import Decimal

from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import findings, priorities
from mining.engines import words
from mining.engines.anomaly.flagging import highest_unflagged
from mining.engines.anomaly.paper.threshold import theta_flagging
from mining.models.anomaly import Threshold
from mining.models.studies import Run

# Wording reasons takes longer than scoring, and those of ordinary cases say little.
MIN_EXPLAINED, EXPLAINED_SHARE, MAX_EXPLAINED = 2_000, 0.25, 10_000


def explained_count(cases: int) -> int:
    """Return for how many cases a run keeps reasons, unless it flags more from the start."""
    return min(max(MIN_EXPLAINED, round(EXPLAINED_SHARE * cases)), MAX_EXPLAINED)


def flag_count(*, actor: Member, run: Run, count: int) -> None:
    """Flag this many cases, unless that many are flagged already."""
    actor.require(Permission.RUN_STUDIES)
    if count != run.threshold.flagged:
        set_count(actor=actor, run=run, count=count)


@transaction.atomic
def set_count(*, actor: Member, run: Run, count: int) -> None:
    """Flag this many cases, or fewer where the next ones tie. A later run flags the same number."""
    actor.require(Permission.RUN_STUDIES)
    wanted = min(count, run.version.case_count)
    if AnomalyResults(run).by_context and run.scores.filter(rank=wanted, reasons=None).exists():
        raise Refusal(
            "This run kept no reasons for so many cases. Set the number in its settings, and run it again."
        )
    before = run.threshold.flagged
    _remember(run, cases=count)
    cut_at_count(run, count)
    if AnomalyResults(run).by_priority:
        priorities.move_categories(run, before, run.threshold.flagged)
    trail.changed(actor, f"Set {run} to flag {count:,} cases")


@transaction.atomic
def flag_percent(*, actor: Member, run: Run, percent: float) -> None:
    """Flag this share of the cases. A later run flags the same share of its own."""
    actor.require(Permission.RUN_STUDIES)
    if percent == run.threshold.percent:
        return
    share = float(Decimal(repr(percent)).scaleb(-2))  # Division would make 1.1% into 1.1000000000000001%.
    count = round(share * run.version.case_count)
    set_count(actor=actor, run=run, count=count)
    if count and share < 1:  # A study's share is neither none nor all.
        _remember(run, share=share)


@transaction.atomic
def move(*, actor: Member, run: Run, theta: float) -> None:
    """Move the θ of a run by similarity."""
    actor.require(Permission.RUN_STUDIES)
    if theta != run.threshold.theta:
        cut_at_theta(run, theta)
        _remember(run, theta=theta)
        trail.changed(actor, f"Moved θ of {run} to {theta:g}")


def _remember(run: Run, **setting: float) -> None:
    run.threshold.setting = setting
    run.threshold.save(update_fields=["setting"])


def cut_at_count(run: Run, count: int) -> None:
    results, theta = AnomalyResults(run), None
    if results.has_similarity:
        theta = theta_flagging(results.normality(), count)
    if theta is not None and not results.by_context:
        cut_at_theta(run, theta)
    else:
        score = results.scores()[results.ranked_by]
        cut(run, int((score > highest_unflagged(score, count)).sum()), theta)


def cut_at_theta(run: Run, theta: float) -> None:
    cut(run, int((AnomalyResults(run).normality() < theta).sum()), theta)


def theta_of(run: Run) -> float:
    """Return the θ of a run in which a similarity method took part."""
    assert run.threshold.theta is not None
    return run.threshold.theta


def cut(run: Run, flagged: int, theta: float | None) -> None:
    swept = None if theta is None else (AnomalyResults(run).sweep().normality < theta).sum(axis=-1).tolist()
    fields = {"theta": theta, "flagged": flagged, "swept": swept, "groups": findings.grouped(run, flagged)}
    run.threshold = Threshold.objects.update_or_create(run=run, defaults=fields)[0]
    run.headline = _headline(AnomalyResults(run), flagged, run.version.case_count)
    run.save(update_fields=["headline"])


def _headline(results: AnomalyResults, flagged: int, cases: int) -> str:
    if not results.flags_strong:
        found = "are flagged for review" if results.by_priority else "stand out as unusual"
        return f"{words.part_of_whole(flagged, cases)} cases {found}."
    if not (strong := results.count_strong()):
        return f"No strong deviation in care was found in {words.counted(cases, 'case')}."
    found = f"{words.part_of_whole(strong, cases)} cases {'has' if strong == 1 else 'have'}"
    bound = f" The {flagged:,} of highest priority are flagged." if flagged < strong else ""
    return f"{found} a strong deviation in care.{bound}"
