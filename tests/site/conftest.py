import pytest

from mining.jobs.services import runner
from tests.site.ward import Ward


@pytest.fixture
def ward(db, monkeypatch):
    # A heartbeat's own connection cannot see into the test's transaction, and would give up the job.
    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 3600)
    return Ward("Test hospital")
