from mining.datasets.services import deletion, uploads
from mining.models.jobs import Job

WORK = {
    Job.Kind.PREVIEW: uploads.preview_work,
    Job.Kind.IMPORT: uploads.import_work,
    Job.Kind.DELETE: deletion.delete_work,
}
PERIODIC = [uploads.drop_abandoned, deletion.retry_failed]
