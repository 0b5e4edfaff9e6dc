from mining.datasets.services import uploads
from mining.models.jobs import Job

WORK = {
    Job.Kind.PREVIEW: uploads.preview_work,
    Job.Kind.IMPORT: uploads.import_work,
}
PERIODIC = [uploads.drop_abandoned]
