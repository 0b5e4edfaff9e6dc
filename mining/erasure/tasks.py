from mining.erasure.services import hospitals, removal, requests
from mining.models.jobs import Job

WORK = {
    Job.Kind.ERASE: requests.erase_work,
    Job.Kind.DELETE: removal.delete_work,
    Job.Kind.ERASE_HOSPITAL: hospitals.erase_work,
}
PERIODIC = [removal.retry_failed]
