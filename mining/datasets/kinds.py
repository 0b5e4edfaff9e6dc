"""The kinds of upload that make a log or a set of claims."""

from mining.datasets.services import claims_uploads
from mining.datasets.services.logs.activity_edits import ACTIVITY_SETTINGS
from mining.datasets.services.logs.uploads import LOG, MERGE
from mining.datasets.services.standard_claims import STANDARD_CLAIMS

UPLOADS = [LOG, MERGE, ACTIVITY_SETTINGS, STANDARD_CLAIMS, *claims_uploads.UPLOADS]
