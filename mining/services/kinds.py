from mining.services.anomaly import kinds as anomaly
from mining.services.logs import kinds as logs
from mining.services.pathways import kinds as pathways
from mining.services.patterns import kinds as patterns
from mining.services.truth import kinds as truth

STUDY_KINDS = {kind.name: kind for kind in [*anomaly.STUDIES, *pathways.STUDIES, *patterns.STUDIES]}
UPLOAD_KINDS = {kind.name: kind for kind in [*logs.UPLOADS, *patterns.UPLOADS, *truth.UPLOADS]}
