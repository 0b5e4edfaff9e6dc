"""A hospital's named pathways: saving, editing a draft, and publishing versions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.db.models import Max, Q, QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.datasets.services.logs.offered import first_that_fit
from mining.engines.logs.writing import log_table
from mining.engines.parameters import InvalidParameter
from mining.engines.pathways.document import from_document, to_document
from mining.engines.pathways.drawing.diagram import MAX_ARROWS, is_drawable
from mining.engines.pathways.editor.versions import VersionDifference, difference
from mining.engines.pathways.model import BLANK, Pathway
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import Soundness, SoundnessProblem, check_soundness, limit_fault
from mining.models.datasets import Dataset
from mining.models.pathways import HospitalPathway, PathwayVersion
from mining.studies.services.in_use import check_none_depends_on

MAX_UNDONE = 30
MAX_SIMULATED_EVENTS = 500_000
MAX_SUGGESTING_LOGS = 10
_NAMES = ("current__vocabulary__activities", "current__summary__steps")


def pathways_of(member: Member) -> QuerySet[HospitalPathway]:
    return member.hospital.pathways.annotate(latest=Max("versions__number")).order_by("name")


class Draft(NamedTuple):
    """A pathway's draft, checked."""

    revision: int
    pathway: Pathway
    soundness: Soundness
    changes: VersionDifference | None  # Since the latest version, if there is one.
    publishable: bool

    @property
    def document(self) -> dict[str, Any]:
        return to_document(self.pathway)


def reviewed_draft(saved: HospitalPathway) -> Draft:
    draft, latest = draft_of(saved), published(saved)
    soundness, changes = _checked(draft), difference(latest, draft) if latest else None
    publishable = soundness.is_sound and bool(draft.steps) and draft != latest
    return Draft(saved.revision, draft, soundness, changes, publishable)


def simulated_csv(version: PathwayVersion, cases: int, seed: int) -> bytes:
    log = simulate(from_document(version.document), cases, seed, max_events=MAX_SIMULATED_EVENTS)
    return log_table(log, for_spreadsheet=True).write_csv().encode()


def logs_of(member: Member) -> QuerySet[Dataset]:
    return member.hospital.datasets.filter(kind=Dataset.Kind.LOG, current__isnull=False).order_by("-pk")


def names_by_log(logs: QuerySet[Dataset]) -> dict[int, list[str]]:
    """Return each log's names as grouped, then as recorded."""
    return {
        pk: [*(step[0] for step in steps or ()), *(activities or ())]
        for pk, activities, steps in logs.values_list("pk", *_NAMES)
    }


def known_activities(member: Member) -> set[str]:
    """List the activities and groups of the hospital's newest logs. A step must be spelled as they are."""
    named = names_by_log(logs_of(member)[:MAX_SUGGESTING_LOGS])
    return {name for names in named.values() for name in first_that_fit(names)}


def logs_to_check(member: Member, pathway: Pathway) -> list[tuple[Dataset, int]]:
    """List the logs that have any of the pathway's steps, with how many they lack, the fewest first."""
    logs, steps = logs_of(member), set(pathway.activities)
    lacking = {pk: len(steps.difference(names)) for pk, names in names_by_log(logs).items()}
    fitting = ((log, lacking[log.pk]) for log in logs if lacking.get(log.pk, len(steps)) < len(steps))
    return sorted(fitting, key=lambda pair: pair[1])


def versions_of(member: Member) -> QuerySet[PathwayVersion]:
    versions = PathwayVersion.objects.filter(pathway__hospital=member.hospital).select_related("pathway")
    return versions.defer("document", "pathway__drafts").order_by("pathway__name", "-number")


def most_alike(member: Member, pathway: Pathway) -> PathwayVersion | None:
    """Return the latest version of the hospital pathway that shares the most activities with this one."""
    latest, own = versions_of(member).distinct("pathway__name"), set(pathway.activities)
    nodes = dict(latest.values_list("pk", "document__nodes"))
    return max(
        latest, key=lambda it: len(own & {node.get("activity") for node in nodes[it.pk]}), default=None
    )


def published(saved: HospitalPathway) -> Pathway | None:
    """Return the latest version."""
    version = saved.versions.order_by("number").last()
    return from_document(version.document) if version else None


def draft_of(saved: HospitalPathway) -> Pathway:
    """Return the draft. Until someone edits it, that is the latest version."""
    return from_document(saved.drafts[-1]) if saved.drafts else published(saved) or BLANK


@transaction.atomic
def create(
    *, actor: Member, name: str, pathway: Pathway = BLANK, note: str = "", import_notes: Sequence[str] = ()
) -> HospitalPathway:
    """Add a pathway. A sound one becomes version 1; any other is a draft, to be fixed in the editor."""
    actor.require(Permission.DESIGN_PATHWAYS)
    try:
        with transaction.atomic():
            saved = HospitalPathway.objects.create(
                hospital=actor.hospital,
                name=name,
                drafts=[to_document(pathway)],
                import_notes=list(import_notes),
            )
    except IntegrityError as taken:
        raise InvalidParameter(
            "name", f"There is already a pathway called “{name}”. Choose another name."
        ) from taken
    trail.changed(actor, f"Added the pathway “{name}”")
    if not (obstacle := _obstacle(pathway)):
        _add_version(actor, saved, pathway, note)
    elif not is_drawable(pathway):
        raise Refusal(f"{obstacle} It is too large to be fixed in the editor.")
    return saved


@transaction.atomic
def edit(
    *, actor: Member, saved: HospitalPathway, revision: int | None, change: Callable[[Pathway], Pathway]
) -> None:
    """Change the draft.

    `revision` is the one that the actor was looking at, unless the change does not depend on that.
    """
    _claim(actor, saved, revision)
    before = draft_of(saved)
    document = to_document(change(before))
    after = from_document(document)
    # One that was imported too large to draw can still have its steps renamed or left out.
    if not is_drawable(after) and (is_drawable(before) or len(after.steps) > len(before.steps)):
        raise Refusal(
            f"The editor takes pathways of up to {MAX_ARROWS} arrows. Save a less detailed one to edit."
        )
    if document != to_document(before):
        _keep_drafts(saved, [*(saved.drafts or [to_document(before)]), document][-MAX_UNDONE:])
        trail.changed(actor, f"Edited the draft of the pathway “{saved}”")


@transaction.atomic
def undo(*, actor: Member, saved: HospitalPathway, revision: int) -> None:
    _claim(actor, saved, revision)
    if saved.has_changes:
        _keep_drafts(saved, saved.drafts[:-1])
        trail.changed(actor, f"Undid an edit of the pathway “{saved}”")


@transaction.atomic
def discard(*, actor: Member, saved: HospitalPathway, revision: int) -> None:
    _claim(actor, saved, revision)
    _keep_drafts(saved, [])
    trail.changed(actor, f"Discarded the draft of the pathway “{saved}”")


@transaction.atomic
def publish(*, actor: Member, saved: HospitalPathway, revision: int, note: str) -> PathwayVersion:
    _claim(actor, saved, revision)
    draft = draft_of(saved)
    if obstacle := _obstacle(draft):
        raise Refusal(obstacle)
    if draft == published(saved):
        raise Refusal("The draft is the same as the latest version. Make a change first.")
    return _add_version(actor, saved, draft, note)


@transaction.atomic
def delete(*, actor: Member, saved: HospitalPathway) -> None:
    """Delete a pathway. Finished studies keep their own copy of the version that they checked."""
    actor.require(Permission.DESIGN_PATHWAYS)
    check_none_depends_on(Q(pathway__pathway=saved))
    trail.changed(actor, f"Deleted the pathway “{saved}” and its versions")
    saved.delete()


def _checked(pathway: Pathway) -> Soundness:
    """Check the routes, and that each time limit can be met on them."""
    soundness = check_soundness(pathway)
    faults = ((limit, limit_fault(pathway, limit)) for limit in pathway.limits if not soundness.problems)
    problems = [
        SoundnessProblem(f"{fault} Remove the limit “{limit}”.", ()) for limit, fault in faults if fault
    ]
    return replace(soundness, problems=soundness.problems + problems)


def _obstacle(pathway: Pathway) -> str:
    if not pathway.steps:
        return "The pathway has no steps yet. Add some first."
    soundness = _checked(pathway)
    if soundness.problems:
        return f"{'A patient could get stuck. ' * soundness.can_stick}{soundness.problems[0]}"
    return "" if soundness.complete else "The pathway has too many routes to be checked in full. Simplify it."


def _claim(actor: Member, saved: HospitalPathway, revision: int | None) -> None:
    actor.require(Permission.DESIGN_PATHWAYS)
    saved.refresh_from_db(from_queryset=HospitalPathway.objects.select_for_update(no_key=True))
    if revision not in (None, saved.revision):
        raise Refusal("The draft has changed since this page was loaded. Look it over, then try again.")


def _keep_drafts(saved: HospitalPathway, drafts: list[object]) -> None:
    saved.drafts, saved.revision = drafts, saved.revision + 1
    saved.save(update_fields=["drafts", "revision"])


def _add_version(actor: Member, saved: HospitalPathway, pathway: Pathway, note: str) -> PathwayVersion:
    number = saved.versions.aggregate(last=Max("number", default=0))["last"] + 1
    version = saved.versions.create(
        number=number, document=to_document(pathway), note=note, published_by=actor.user
    )
    _keep_drafts(saved, [])
    trail.changed(actor, f"Published the pathway {version}")
    return version
