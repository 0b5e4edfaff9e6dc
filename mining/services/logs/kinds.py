from collections.abc import Callable
from pathlib import Path

from mining.engines.logs import reading
from mining.engines.logs.options import COLUMN_FIELDS, ReadOptions
from mining.engines.progress import Progress
from mining.models.datasets import Dataset
from mining.models.uploads import Upload
from mining.services.declarations import UploadKind
from mining.services.logs.storage import store_log


def _read(
    upload: Upload, path: Path, options: ReadOptions, progress: Progress
) -> Callable[[Dataset], object]:
    read = reading.read_log(path, options, progress)
    source = {
        "file_name": upload.file_name,
        "options": read.options.model_dump(mode="json"),
        "notes": read.notes,
    }
    return lambda dataset: store_log(dataset, read.log, source)


LOG = UploadKind(
    name="log",
    title="an event log",
    explanation=(
        "A CSV, Excel, XES or Parquet file, zipped or not, with a row for each event. It needs the case, the "
        "activity and the time. End times, results and who did it are used where they are given."
    ),
    dataset_kind=Dataset.Kind.LOG,
    options=ReadOptions,
    column_options=(*COLUMN_FIELDS, "result"),
    preview=lambda path, options: reading.preview(path, options).model_dump(mode="json"),
    read=_read,
)
UPLOADS = [LOG]
