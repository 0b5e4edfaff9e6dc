"""From a running site's built-in database to another, and to an outside one."""

import json
import stat
import zipfile

import psycopg
import pytest

from benchmarks.site.visitor import Visitor, log_file
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from tests.local.migrated import migrated_folder
from tests.local.sites import FEW_WORKERS, Site, careweb

# The cache is not kept, and the others change by themselves.
TABLES = """SELECT tablename FROM pg_tables WHERE schemaname = 'public'
    AND tablename NOT IN ('cache', 'django_migrations', 'operations_worker')"""
SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'public' ORDER BY 1"
AWKWARD_NAME = 'Zoë\'s \\N\t"log" \\.'


def everything_in(url):
    with psycopg.connect(url) as database:
        rows = {
            table: sorted(database.execute(f"SELECT row_to_json({table})::jsonb::text FROM {table}"))
            for (table,) in database.execute(TABLES).fetchall()
        }
        return rows | {"sequences": database.execute(SEQUENCES).fetchall()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Backed up as it ran, and then stopped."""
    folder = tmp_path_factory.mktemp("original")
    with Site(migrated_folder(tmp_path_factory), program=FEW_WORKERS) as site:
        site.person = Visitor(site.url)
        site.person.create_first_account(site.first_account_link)
        site.results = site.person.results_of(
            site.person.start_study(site.person.import_log(AWKWARD_NAME, log_file(60)))
        )
        site.ranking = site.person.get(f"{site.results}export/").content
        site.backup, site.key = folder / "backup", site.settings["CAREWEB_SECRET_KEY"]
        assert careweb("backup", site.backup, "--data", site.data).returncode == 0
        site.everything = everything_in(site.settings["DATABASE_URL"])
        assert "running" in refusal("restore", site.backup, "--data", site.data)
    return site


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """Makes an empty database whose owner is no superuser."""
    folder = DataFolder(tmp_path_factory.mktemp("outside"))
    with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
        cluster.start()

        def database(name):
            with psycopg.connect(cluster.url, autocommit=True) as server:
                server.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'password'")
                server.execute(f"CREATE DATABASE {name} OWNER {name}")
            return f"postgres://{name}:password@/{name}?host={cluster.sockets}&port=5432"

        yield database


def refusal(*arguments, **environment):
    done = careweb(*arguments, **environment)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_to_an_outside_database_which_then_holds_the_messages_too(original, outside, tmp_path):
    url = outside("moved")
    assert careweb("restore", original.backup, "--data", tmp_path, DATABASE_URL=url).returncode == 0
    assert everything_in(url) == original.everything
    with psycopg.connect(url) as database:
        assert database.execute("SELECT name FROM operations_worker").fetchall() == []
    assert b", process " in zipfile.ZipFile(original.backup).read("operations_worker")
    with Site(tmp_path, program=FEW_WORKERS, DATABASE_URL=url) as site:
        assert site.settings["CAREWEB_SECRET_KEY"] == original.key
        original.person.url = site.url
        assert original.person.get(f"{original.results}export/").content == original.ranking
        assert original.person.import_log("Another", log_file(20)) == 2
        assert site.sql("SELECT is_called FROM pgmq.q_quick_msg_id_seq") == [(True,)]
        assert not (tmp_path / "postgres").exists()
        with pytest.raises(psycopg.IntegrityError, match="append-only"):
            site.sql("DELETE FROM audit_entry")


def test_from_a_stopped_site_to_a_new_folder(original, tmp_path):
    backup, folder = tmp_path / "backup", DataFolder(tmp_path / "data")
    assert careweb("backup", backup, "--data", original.data).returncode == 0
    assert careweb("restore", backup, "--data", folder.path).returncode == 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in (backup, folder.key_file)} == {0o600}
    with folder.claimed(), Cluster(folder) as cluster:
        cluster.start()
        assert everything_in(cluster.url) == original.everything


def test_stored_bytes_are_not_spelled_out(original):
    """In hexadecimal, a value of 512 MB would pass PostgreSQL's limit of 1 GB on a row."""
    values = [
        bytes.fromhex(json.loads(row)["data"].removeprefix("\\x"))
        for (row,) in original.everything["mining_resultarrays"]
    ]
    table = zipfile.ZipFile(original.backup).read("mining_resultarrays")
    assert values and all(value in table for value in values)


def test_nothing_is_overwritten(original):
    assert "--overwrite" in refusal("backup", original.backup, "--data", original.data)
    assert "already has accounts" in refusal("restore", original.backup, "--data", original.data)


def test_a_damaged_file_restores_nothing(original, outside, tmp_path):
    whole, damaged, url = original.backup.read_bytes(), tmp_path / "damaged", outside("untouched")
    inside = zipfile.ZipFile(original.backup).getinfo("mining_trace").header_offset + 500
    for content in (whole[: len(whole) // 2], whole[:inside] + b"damage" + whole[inside + 6 :]):
        damaged.write_bytes(content)
        assert "cut short or damaged" in refusal("restore", damaged, "--data", tmp_path, DATABASE_URL=url)
    assert everything_in(url) == {"sequences": []}
    assert not (tmp_path / "secret-key").exists()


def test_another_key_or_a_missing_site_is_refused(original, tmp_path):
    other = {"CAREWEB_SECRET_KEY": "0123456789abcdef" * 4}
    assert "is not the key" in refusal("restore", original.backup, "--data", tmp_path, **other)
    assert "no site" in refusal("backup", tmp_path / "backup", "--data", tmp_path)
