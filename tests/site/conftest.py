import pytest

from mining.services import job_runner
from tests.site.ward import Ward


@pytest.fixture
def ward(db, monkeypatch):
    # A heartbeat's own connection cannot see into the test's transaction, and would give up the job.
    monkeypatch.setattr(job_runner, "HEARTBEAT_SECONDS", 3600)
    return Ward("Test hospital")
