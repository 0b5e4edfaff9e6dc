"""Starting and stopping a real site."""

import os
import signal
import socket
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from careweb.local.processes import wait_until
from tests.local.sites import FEW_WORKERS, Site, careweb, process_table


def all_end(pids):
    return wait_until(lambda: not set(pids) & set(process_table()), 30)


def socket_folder(site):
    return Path(site.sql("SHOW unix_socket_directories")[0][0])


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_everything_is_kept_through_each_way_of_stopping(tmp_path):
    closed = tmp_path / "closed"
    closed.mkdir(mode=0o700)
    data = Path("closed", 'Zoë\'s "data" $HOME', *["long " * 20 + "name"] * 4)
    sockets = []

    with Site(data, cwd=tmp_path) as site:
        port, key, pids = site.port, site.settings["CAREWEB_SECRET_KEY"], site.processes()
        site.sql("CREATE TABLE kept AS SELECT 'Ctrl-C' AS how")
        sockets.append(socket_folder(site))
        assert mode(sockets[0]) == mode(site.data) == mode(closed) == 0o700
        assert {mode(site.data / name) for name in ["secret-key", "database-password", "running.json"]} == {
            0o600
        }
        assert site.stop(signal.SIGINT) == 0
        assert not set(pids) & set(process_table())
        assert "database system is shut down" in (site.data / "postgres.log").read_text()
        assert "Traceback" not in site.log

    with Site(data, port=port, cwd=tmp_path, program=FEW_WORKERS) as site:
        site.sql("INSERT INTO kept VALUES ('launcher killed')")
        sockets.append(socket_folder(site))
        orphans = site.processes()
        site.stop(signal.SIGKILL)

    with Site(data, port=port, cwd=tmp_path, program=FEW_WORKERS) as site:
        assert all_end(orphans)
        site.sql("INSERT INTO kept VALUES ('all killed')")
        sockets.append(socket_folder(site))
        pids = site.processes()
        site.process.send_signal(signal.SIGSTOP)
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        site.stop(signal.SIGKILL)

    # As after a reboot, when the old server's id belongs to a live process.
    pid_file = site.data / "postgres" / "postmaster.pid"
    pid_file.write_text("\n".join([str(os.getpid()), *pid_file.read_text().split("\n")[1:]]))
    (site.data / "uploads-in-transit" / "half-an-upload").touch()

    with Site(data, port=port, cwd=tmp_path, program=FEW_WORKERS) as site:
        assert site.sql("SELECT how FROM kept") == [("Ctrl-C",), ("launcher killed",), ("all killed",)]
        assert site.settings["CAREWEB_SECRET_KEY"] == key
        assert not (site.data / "uploads-in-transit" / "half-an-upload").exists()
        sockets.append(socket_folder(site))
        assert site.stop(signal.SIGTERM) == 0
    assert not any(folder.exists() for folder in sockets)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_first_start_that_is_cut_off_leaves_nothing_running(tmp_path, how):
    site = Site(tmp_path)
    try:
        assert wait_until((tmp_path / "postgres.new" / "PG_VERSION").exists, 60)
        pids = site.processes()
    finally:
        site.stop(how)
    assert all_end(pids)
    folder = DataFolder(tmp_path)
    with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
        assert cluster.start().alive


def refusal(*arguments, **environment):
    done = careweb("up", "--port", 0, *arguments, **environment)
    assert done.returncode == 1
    assert done.stdout == ""
    assert "Traceback" not in done.stderr
    return done.stderr


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is already in use" in refusal("--data", tmp_path, "--port", port)


def test_a_port_that_cannot_exist_is_refused(tmp_path):
    assert "no port 70000" in refusal("--data", tmp_path, "--port", 70000)


def test_a_file_is_refused_as_the_data_folder(tmp_path):
    (tmp_path / "file").touch()
    assert "it is a file" in refusal("--data", tmp_path / "file")


def test_a_database_that_does_not_answer_is_refused_without_showing_its_password(tmp_path):
    message = refusal("--data", tmp_path, DATABASE_URL="postgres://me:hunter2@/careweb?host=/nowhere")
    assert "Check DATABASE_URL" in message
    assert "hunter2" not in message


def test_another_kind_of_database_is_refused(tmp_path):
    assert "must name a PostgreSQL" in refusal("--data", tmp_path, DATABASE_URL="sqlite:///db")


def test_password_link_says_when_no_site_runs(tmp_path):
    assert "No site is running" in careweb("password-link", "a@example.org", "--data", tmp_path).stderr
