"""Labels from a file."""

from collections.abc import Callable
from pathlib import Path

from careweb.accounts.roles import Permission
from mining.engines.anomaly import labels as files
from mining.engines.progress import Progress
from mining.models.datasets import Dataset
from mining.models.truth import Label
from mining.models.uploads import Upload
from mining.services.declarations import UploadKind
from mining.services.truth.labels import annotate_many


def _read(
    upload: Upload, path: Path, options: files.LabelOptions, progress: Progress
) -> Callable[[Dataset], object]:
    assert upload.dataset
    # By pseudonym too, so that a researcher's export can come back labelled.
    key_of = dict(upload.dataset.cases.values_list("pseudonym", "pk"))
    key_of |= dict(upload.dataset.cases.values_list("identifier", "pk"))
    labels = files.read_labels(path, options, known=key_of)
    by_key = {key_of[name]: anomalous for name, anomalous in labels.items()}
    return lambda dataset: annotate_many(upload.uploaded_by, by_key, Label.Origin.FILE)


LABELS = UploadKind(
    name="labels",
    title="labels",
    explanation=(
        "A CSV or Excel file with a row a case: its identifier, and 1 for anomalous or 0 for normal. "
        "A case that is left out or left empty stays unlabelled. The labels are recorded as yours."
    ),
    dataset_kind=Dataset.Kind.LOG,
    options=files.LabelOptions,
    column_options=("case", "anomalous"),
    preview=lambda path, options: files.preview_labels(path, options).model_dump(mode="json"),
    read=_read,
    starts_dataset=False,
    permission=Permission.ANNOTATE,
    next_route="truth:labels",
)
UPLOADS = [LABELS]
