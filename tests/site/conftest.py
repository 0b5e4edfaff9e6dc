import pytest
from django.core.management import call_command

from mining.jobs.services import runner
from tests.site.ward import Ward


@pytest.fixture
def ward(db, monkeypatch):
    # A heartbeat's own connection cannot see into the test's transaction, and would give up the job.
    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 3600)
    return Ward("Test hospital")


@pytest.fixture(scope="module")
def compact_tables(django_db_setup, django_db_blocker):
    """Drops the rows that earlier tests rolled back, which `rows` would scan again at each call."""
    with django_db_blocker.unblock():
        call_command("flush", interactive=False, verbosity=0)
