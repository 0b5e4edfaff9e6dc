from mining.erasure.services import requests
from mining.models.jobs import Job

WORK = {Job.Kind.ERASE: requests.erase_work}
