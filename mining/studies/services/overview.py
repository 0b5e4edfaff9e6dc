"""The card that each kind of study gets on a dataset's overview."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from careweb.accounts.models import Member
from mining import features
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.studies import Run, Study
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS


@dataclass(frozen=True)
class StudyCard:
    """A kind's main result, and the `pending` study: one that is running, or the last if none finished."""

    topic: str
    run: Run | None
    is_under_review: bool
    pending: Study | None


def cards(member: Member, dataset: Dataset, listed: Sequence[Study]) -> Iterator[StudyCard]:
    """Yield a card for each kind among the dataset's `listed` studies, which come newest first.

    It shows the run under review, or else the newest finished one that the member may see. A cohort's run
    is shown only if the whole dataset has none.
    """
    if not listed:
        return
    finished = studies.runs_of(member).filter(study__dataset=dataset, job__state=Job.State.DONE)
    under_review = [run for find in features.hooks("runs_under_review") for run in find(member, dataset)]
    reviewed = {run.pk for run in under_review}
    best = {
        kind: pk
        for pk, kind, _ in sorted(
            finished.values_list("pk", "study__kind", "cohort__id"),
            key=lambda row: (row[2] is None, row[0] in reviewed, row[0]),
        )
    }
    runs = finished.defer("summary", "version__summary", "version__source").in_bulk(best.values())
    for name, kind in STUDY_KINDS.items():
        if own := [study for study in listed if study.kind == name]:
            run = runs.get(best.get(name, 0))
            visible = [study for study in own if not getattr(study, "is_hidden", False)]
            running = (study for study in visible if study.latest and study.latest.job.is_active)
            pending = next(running, None if run else (visible or own)[0])
            yield StudyCard(kind.topic, run, bool(run and run.pk in reviewed), pending)
