"""Starting, stopping and computing runs, of any kind of study."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Max, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from careweb import __version__
from careweb.accounts.models import Member, User
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.operations import disk
from mining.cases.services.deriving import derive_version
from mining.cases.services.saved import Frozen, check_usable
from mining.datasets.services import datasets
from mining.datasets.services.logs import archive
from mining.engines.criteria.cohorts import Definition
from mining.engines.parameters import Parameters, choices_of, is_share, percent_text
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.datasets import Case, Dataset, of_hospital
from mining.models.erasures import Refit
from mining.models.jobs import Job
from mining.models.monitors import Monitor, Tuning
from mining.models.review import ReviewChoice
from mining.models.studies import MAX_NAME_LENGTH, Run, Study
from mining.studies.services import sharing
from mining.studies.services.in_use import check_none_depends_on
from mining.studies.services.kinds import STUDY_KINDS, CaseFinding, StudyKind
from mining.studies.services.levels import level_for, levels_of

RECENT_STUDIES = 12
MAX_FINDINGS_PER_KIND = 2


def studies_of(member: Member, *, with_hidden: bool = False) -> QuerySet[Study]:
    """List the member's studies.

    Name them by `str`. `with_hidden` adds those whose latest run is hidden, marked `is_hidden`.
    """
    studies = Study.objects.filter(of_hospital(member.hospital)).order_by("-latest")
    studies = studies.annotate(is_name_hidden=sharing.name_is_hidden(member, "pk"))  # type: ignore[no-redef]
    if is_shown := sharing.shown_to(member, run="latest__", study=""):
        studies = studies.annotate(is_hidden=~is_shown) if with_hidden else studies.filter(is_shown)
    studies = studies.select_related("dataset", "latest__job", "latest__study__dataset", "latest__version")
    return studies.defer("latest__summary", "latest__version__summary", "latest__version__source")


def finished_studies(member: Member, kind: str) -> QuerySet[Study]:
    """List the studies whose latest run has results, newest first."""
    return studies_of(member).filter(kind=kind, latest__job__state=Job.State.DONE)


def runs_of(member: Member) -> QuerySet[Run]:
    return runs_with_hidden(member).filter(sharing.shown_to(member))


def runs_with_hidden(member: Member) -> QuerySet[Run]:
    """List the hospital's runs for lookups, which say why a run is hidden."""
    runs = Run.objects.filter(of_hospital(member.hospital, through="study"))
    runs = runs.annotate(is_name_hidden=sharing.name_is_hidden(member, "study"))  # type: ignore[no-redef]
    return runs.select_related("job", "study__dataset", "version", "started_by")


def depending_on(keys: Collection[int]) -> Q:
    """Return a filter for the runs whose parameters name one of these runs."""
    named = [
        Q((f"parameters__{name}__in", keys), study__kind=kind.name)
        for kind in STUDY_KINDS.values()
        for name in kind.run_parameters
    ]
    return Q(*named, Q(pk__in=[]), _connector=Q.OR)


def parameters_of(run: Run) -> Parameters:
    kind: StudyKind[Parameters] = STUDY_KINDS[run.study.kind]
    return kind.parameters.checked(run.parameters)


def settings_of(run: Run, leave_out: Collection[str] = ()) -> Iterator[tuple[str, str]]:
    """Yield the run's parameters in force, in words."""
    kind = STUDY_KINDS[run.study.kind]
    settings = kind.parameters_shown(run)
    for name, field in kind.parameters.model_fields.items():
        value = settings.get(name)
        if value is not None and is_share(field):
            value = f"{percent_text(value)}%"
        if isinstance(value, bool):
            value = "Yes" if value else "No"
        if field.repr and name not in leave_out and value not in (None, "", [], {}):
            values = map(str, value if isinstance(value, list) else [value])
            yield field.title or name, ", ".join(choices_of(field).get(text, text) for text in values)


def findings_on(
    case: Case, shown: Run | None = None, *, member: Member | None = None, leave_out: str = ""
) -> list[tuple[StudyKind[Any], list[CaseFinding]]]:
    """Gather by kind what the newest studies say of a case.

    Only studies that the member, or else every role, may see are read. `leave_out` names a kind.

    Beside a run that is being `shown`, one finding a kind is enough, and its own kind is listed with none.
    """
    finished = Study.objects.filter(dataset=case.dataset_id, latest__job__state=Job.State.DONE)
    finished = finished.exclude(kind=leave_out)
    newness = Window(RowNumber(), partition_by="study__kind", order_by="-pk")
    recent = sharing.visible_runs(member, Run.objects.filter(pk__in=finished.values("latest")))
    recent = recent.annotate(newness=newness)
    runs = recent.filter(newness__lte=RECENT_STUDIES).order_by("-pk")
    runs = runs.select_related("study__dataset", "job", "version").defer(
        "version__summary", "version__source"
    )
    by_kind: list[tuple[StudyKind[Any], list[CaseFinding]]] = []
    for kind in STUDY_KINDS.values():
        found = (kind.finding(run, case) for run in runs if run.study.kind == kind.name)
        if shown and shown.study.kind == kind.name:
            by_kind.append((kind, []))
        elif findings := list(islice(filter(None, found), 1 if shown else MAX_FINDINGS_PER_KIND)):
            by_kind.append((kind, findings))
    return by_kind


@transaction.atomic
def start_study(
    *,
    actor: Member,
    dataset: Dataset,
    kind: str,
    name: str = "",
    parameters: Parameters,
    cohort: Frozen | None = None,
    level: str = "",
) -> Run:
    study = Study.objects.create(dataset=dataset, kind=kind)
    return start_run(actor=actor, study=study, name=name, parameters=parameters, cohort=cohort, level=level)


@transaction.atomic
def start_run(
    *,
    actor: Member,
    study: Study,
    name: str | None = None,
    parameters: Parameters,
    cohort: Frozen | None = None,
    level: str | None = None,
    earlier: Run | None = None,
) -> Run:
    """Start a run on the current version, or on a cohort of it as `saved.frozen` gives one.

    With no `name`, one that was typed before stays. With an empty one, the settings name the run.
    With no `level`, one that was chosen before stays. With an empty one, the log's activity settings decide.
    """
    actor.require(Permission.RUN_STUDIES)
    run = add_run(study, actor.user, parameters, cohort, name=name, level=level, earlier=earlier)
    trail.changed(actor, f"Started {run}")
    run.is_name_hidden = study.is_name_hidden
    return run


def add_run(
    study: Study,
    user: User,
    parameters: Parameters,
    cohort: Frozen | None,
    *,
    name: str | None = None,
    level: str | None = None,
    earlier: Run | None = None,
    is_automatic: bool = False,
) -> Run:
    """Do the work of `start_run`. The caller checks the permission, and audits it in the same transaction."""
    definition = Definition.checked(cohort["definition"] if cohort else {})
    check_usable(study.dataset, definition)
    parameters = STUDY_KINDS[study.kind].freeze(study.dataset, parameters)
    attributes, free_text = _rests_on(study, parameters, definition)
    sharing.check_shared(study.dataset, attributes, free_text)
    levels = levels_of(study.dataset)
    if level is None:
        level = earlier.chosen_level if earlier and earlier.chosen_level in levels else ""
    seen_at = level_for(study.dataset, STUDY_KINDS[study.kind], parameters, level)
    study.typed_name = study.typed_name if name is None else name
    study.name = study.typed_name or _automatic_name(study, parameters, cohort)
    study.save(update_fields=["name", "typed_name"])  # Also locks it, so that run numbers cannot clash.
    study.latest = Run.objects.create(
        study=study,
        number=study.runs.aggregate(last=Max("number", default=0))["last"] + 1,
        name=study.name,
        started_by=user,
        is_automatic=is_automatic,
        version=study.dataset.version,
        cohort=cohort,
        level=seen_at if len(levels) > 1 else "",
        chosen_level=level,
        parameters=parameters.model_dump(mode="json"),
        attributes=sorted(attributes),
        free_text=sorted(free_text),
        software_version=__version__,
        job=jobs.enqueue(study.dataset.hospital, Job.Kind.RUN),
    )
    study.save(update_fields=["latest"])
    if earlier:
        STUDY_KINDS[study.kind].inherit(earlier, study.latest)
    return study.latest


def revised_parameters(run: Run, changes: Mapping[str, Any]) -> Parameters:
    """Return the run's parameters in force, with these changed."""
    kind: StudyKind[Parameters] = STUDY_KINDS[run.study.kind]
    return kind.revise(kind.parameters_to_repeat(run), changes)


@transaction.atomic
def run_on_current_data(*, actor: Member, run: Run) -> Run:
    """Repeat a run as it stands, unless a later run of its study is on the current data already."""
    actor.require(Permission.RUN_STUDIES)
    sharing.check_settings(actor, run)
    datasets.lock(run.study.dataset)
    later = run.study.runs.filter(number__gt=run.number).order_by("number").last()
    if later and later.is_on_current_data:
        return later
    parameters = revised_parameters(run, {})
    return start_run(actor=actor, study=run.study, parameters=parameters, cohort=run.cohort, earlier=run)


def _automatic_name(study: Study, parameters: Parameters, cohort: Frozen | None) -> str:
    subject = STUDY_KINDS[study.kind].subject(study.dataset, parameters)
    data = f"{study.dataset}, {cohort['name']}" if cohort else study.dataset
    name = f"{subject}: {data}"
    # Lists and menus tell studies apart by name alone.
    taken = set(study.dataset.studies.exclude(pk=study.pk).values_list("name", flat=True))
    suffixes = ["", *(f" ({number})" for number in range(2, len(taken) + 3))]
    names = (name[: MAX_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)
    free = [it for it in names if it not in taken]
    return study.name if study.name in free else free[0]


def _rests_on(study: Study, parameters: Parameters, cohort: Definition) -> tuple[set[str], set[str]]:
    """Return the attributes that a run would use, and the columns whose free text it would get."""
    kind, dataset = STUDY_KINDS[study.kind], study.dataset
    attributes = set(kind.attributes(parameters)) | cohort.attributes
    free_text = set(kind.text_columns) & set(dataset.shared_free_text)
    if free_text:
        free_text &= dataset.version.vocabulary.free_text.keys()
    keys = {getattr(parameters, name) for name in kind.run_parameters} - {None}
    for used in Run.objects.filter(study__dataset=dataset, pk__in=keys).defer("summary"):
        attributes.update(used.attributes)
        free_text.update(used.free_text)
    return attributes, free_text


def needing_more_cases(dataset: Dataset) -> list[StudyKind[Any]]:
    """Return the standard studies for which the log is too small."""
    standard = (
        kind for kind in STUDY_KINDS.values() if kind.is_standard and kind.dataset_kind == dataset.kind
    )
    return [kind for kind in standard if dataset.version.case_count < kind.min_cases]


@transaction.atomic
def start_standard_studies(*, actor: Member, dataset: Dataset) -> None:
    """Start the standard studies with their defaults, unless the log has a study already."""
    actor.require(Permission.RUN_STUDIES)
    datasets.lock(dataset)
    if not dataset.studies.exists():
        skipped = needing_more_cases(dataset)
        for kind in (kind for kind in STUDY_KINDS.values() if kind.is_standard and kind not in skipped):
            parameters = kind.parameters_for(dataset, {})
            start_study(actor=actor, dataset=dataset, kind=kind.name, parameters=parameters)


@transaction.atomic
def cancel_run(*, actor: Member, run: Run) -> None:
    actor.require(Permission.RUN_STUDIES)
    if jobs.cancel(run.job):
        trail.changed(actor, f"Cancelled {run}")


@transaction.atomic
def retry_run(*, actor: Member, run: Run) -> None:
    actor.require(Permission.RUN_STUDIES)
    sharing.check_shared(run.study.dataset, run.attributes, run.free_text)
    if jobs.retry(run.job):
        trail.changed(actor, f"Retried {run}")


@transaction.atomic
def delete_study(*, actor: Member, study: Study) -> None:
    """Hide a study at once, and stop its runs. `mining.erasure.services.removal` then removes its rows."""
    actor.require(Permission.RUN_STUDIES)
    datasets.lock(study.dataset)  # An erasure holds this while it changes the study's runs.
    its_runs = Q(run__study=study)
    check_none_depends_on(its_runs)
    trail.changed(actor, f"Deleted the study {study.name}")
    Study.objects.filter(pk=study.pk).update(deletion=jobs.enqueue(actor.hospital, Job.Kind.DELETE))
    jobs.abandon(Job.objects.filter(its_runs))
    # What outlives the study lets go of it now, so that the job locks no row that others need.
    Monitor.objects.filter(its_runs).update(run=None)
    Refit.objects.filter(its_runs).update(run=None)
    Tuning.objects.filter(its_runs).delete()
    ReviewChoice.objects.filter(study=study).delete()


def run_work(job: Job, progress: Progress) -> Save:
    run = job.run
    disk.check_room(results=run.version.case_count)
    archive.reopen(run.version)
    if (run.cohort or run.is_grouped) and not run.version.parent_id:
        progress(0, "Choosing the cohort" if run.cohort else "Grouping the activities")
        derive_version(run)
    computed = STUDY_KINDS[run.study.kind].compute(run, parameters_of(run), progress)

    def save() -> None:
        # The version again, since an upgrade may lie between asking and computing.
        run.software_version = __version__
        run.headline, run.summary = computed.headline, computed.summary.as_json()
        run.save(update_fields=["headline", "summary", "software_version"])
        computed.save()

    return save
