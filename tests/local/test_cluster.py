import shutil

import psycopg
import pytest

from careweb.errors import Refusal
from careweb.local import postgres_programs
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder


def query(path, statement):
    folder = DataFolder(path)
    with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
        cluster.start()
        with psycopg.connect(cluster.url) as database:
            return database.execute(statement).rowcount


def test_a_copy_of_the_data_folder_holds_everything(tmp_path):
    query(tmp_path / "first", "CREATE TABLE kept AS SELECT 'Émile' AS name")
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert query(tmp_path / "copy", "SELECT FROM kept WHERE name ILIKE 'émile'") == 1


def test_a_server_that_cannot_start_says_why(tmp_path):
    query(tmp_path, "SELECT")
    (tmp_path / "postgres" / "postgresql.conf").write_text("no_such_setting = 1")
    with pytest.raises(Refusal, match=r"(?s)could not start.*no_such_setting"):
        query(tmp_path, "SELECT")


def test_a_database_of_another_major_version_names_the_package_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(postgres_programs, "_installers", lambda version: [])
    monkeypatch.delenv("CAREWEB_POSTGRES_BIN", raising=False)
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres" / "PG_VERSION").write_text("99\n")
    with pytest.raises(
        Refusal, match=r"(?s)PostgreSQL 99, which made this database.* install postgresql.?99"
    ):
        query(tmp_path, "SELECT")
