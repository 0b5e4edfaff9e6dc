"""The upload of labels from a file."""

from functools import partial
from pathlib import Path

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.datasets.services import erased_patients
from mining.datasets.services.upload_kinds import PreviewResult, Store, UploadKind
from mining.engines.anomaly import labels as files
from mining.engines.progress import Progress
from mining.labels.services.labels import annotate_many
from mining.models.datasets import Dataset
from mining.models.labels import Label
from mining.models.uploads import Upload


def _preview(upload: Upload, path: Path, options: files.LabelOptions, progress: Progress) -> PreviewResult:
    erased: set[str] = set()

    def note_erased(names: list[str]) -> set[str]:
        assert upload.dataset
        erased.update(erased_patients.erased_cases(upload.dataset, names))
        return erased

    preview = files.preview_labels(path, options, _cases_by_name(upload), note_erased)
    preview.notes += [erased_patients.left_out_note(len(erased))] if erased else []
    return preview.model_dump(mode="json"), b""


def _read(upload: Upload, path: Path, options: files.LabelOptions, progress: Progress) -> Store:
    assert upload.dataset
    case_of = _cases_by_name(upload)
    by_name, kinds = files.read_labels(
        path, options, case_of, partial(erased_patients.erased_cases, upload.dataset)
    )
    labels = {case_of[name]: it for name, it in by_name.items()}

    def store(dataset: Dataset) -> None:
        answers = {key: it for (key, _), it in labels.items()}
        kind_of = {case_of[name][0]: it for name, it in kinds.items()}
        annotate_many(upload.uploaded_by, answers, Label.Origin.FILE, kind_of)
        # Not looked up: the labels are theirs even if they have left the hospital since.
        author = Member(hospital=upload.hospital, user=upload.uploaded_by)
        trail.changed(author, f"Imported labels into {dataset}", patients=[name for _, name in labels])

    return store


def _cases_by_name(upload: Upload) -> dict[str, tuple[int, str]]:
    """Return each case's key and pseudonym, by identifier and by pseudonym.

    A researcher's export has pseudonyms, and can come back labelled.
    """
    assert upload.dataset
    rows = list(upload.dataset.cases.values_list("pk", "pseudonym", "identifier"))
    by_pseudonym = {pseudonym: (key, pseudonym) for key, pseudonym, _ in rows}
    return by_pseudonym | {identifier: by_pseudonym[pseudonym] for _, pseudonym, identifier in rows}


LABELS = UploadKind(
    name="labels",
    title="labels",
    explanation=(
        "A CSV or Excel file with one row per case: its identifier, and 1 for anomalous or 0 for normal. "
        "A column “kind” may say “care problem” or “data error”. "
        "A case that is left out or left empty stays unlabelled. The labels are recorded as yours."
    ),
    dataset_kind=Dataset.Kind.LOG,
    options=files.LabelOptions,
    column_options=("case", "anomalous", "category"),
    preview=_preview,
    read=_read,
    starts_dataset=False,
    permission=Permission.ANNOTATE,
    next_route="labels:labels",
)
UPLOADS = [LABELS]
