"""What every test shares. PostgreSQL starts when the first test asks for a database, and not before."""

import gc
import os
import shutil
from types import SimpleNamespace

import environ
import psycopg
import pytest
from django.conf import settings

from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from tests.local.migrated import migrated_folder

# Messages sent by code under test go nowhere. A real site that a test starts has its own broker.
os.environ["CELERY_BROKER_URL"] = "memory://"
gc.set_threshold(200_000)  # As for the commands. The default scans the libraries again and again.
WAITING = ("browser", "local")  # Folders whose tests often wait for a real site. Each takes one process.


def pytest_xdist_auto_num_workers():
    """One process more than there are cores, since many tests wait for a browser or a server."""
    return os.cpu_count() + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, keep in one process the tests that share sites and fixtures."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in WAITING else item.nodeid.partition(".py")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    yield
    # The long groups start first, and others fill their waits. pytest-django would put them after its own.
    # The engines' are short and come last, so that the processes finish together.
    items.sort(key=lambda item: (item.path.parent.name not in WAITING, "tests/engines/" in item.nodeid))


def pytest_collection_finish(session):
    gc.freeze()  # The libraries are loaded and will stay, so later collections need not go through them.
    hooks = session.config.hook
    hooks.pytest_runtest_protocol = with_room_for_frames(hooks.pytest_runtest_protocol)


def with_room_for_frames(function):
    """Call it from one huge frame, for which Python allocates a block that also holds all deeper frames.

    Otherwise Python maps and unmaps 16 kB whenever a call crosses the end of a block, which takes 7% of the
    time of the site's tests.
    """

    def call(**arguments):
        return function(**arguments)

    call.__code__ = call.__code__.replace(co_stacksize=1 << 17)
    return call


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    if url := os.environ.get("DATABASE_URL"):
        yield url
        return
    folder = DataFolder(migrated_folder(tmp_path_factory))
    with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
        cluster.start()
        # Autovacuum cannot see a test's rows. A query planned for its empty tables can take many minutes.
        with psycopg.connect(cluster.url, autocommit=True) as database:
            database.execute("ALTER SYSTEM SET autovacuum = off")
            database.execute("SELECT pg_reload_conf()")
        yield cluster.url


@pytest.fixture(scope="session")
def django_db_modify_db_settings(database_url, request):
    found = environ.Env.db_url_config(database_url)
    settings.DATABASES["default"].update(found)
    if "DATABASE_URL" not in os.environ:
        settings.DATABASES["default"].setdefault("TEST", {})["TEMPLATE"] = found["NAME"]
    request.getfixturevalue("django_db_modify_db_settings_parallel_suffix")


@pytest.fixture
def free_space(monkeypatch):
    """Sets how many bytes are free on every disk, of 100 GB."""

    def set_free(free):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free, total=100 << 30))

    return set_free
