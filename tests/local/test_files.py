"""A killed process leaves no part of a file behind."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from careweb.local import files
from careweb.local.processes import wait_until

WRITER = """
import os, sys, tempfile
from pathlib import Path
from careweb.local import files
if sys.argv[2] == "network drive":
    vars(os).pop("O_TMPFILE", None)
with files.scratch_folder(), tempfile.NamedTemporaryFile(), files.whole_file(Path(sys.argv[1])) as file:
    file.write(b"new" * 100_000)
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("disk", ["local", "network drive"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, None])
def test_a_file_is_whole_or_absent(tmp_path, disk, how):
    (path := tmp_path / "backup").write_bytes(b"old")
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, path, disk],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        process_group=0,
    ) as writer:
        assert writer.stdout.readline()
        if how:
            os.killpg(writer.pid, how)
            writer.wait()
        else:
            writer.communicate(b"\n")
    assert wait_until(lambda: list(tmp_path.iterdir()) == [path], 10)
    assert path.read_bytes() == (b"old" if how else b"new" * 100_000)


def test_what_a_crash_left_on_a_network_drive_goes_with_the_next_file(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with files.whole_file(tmp_path / "slow.zip", files.PRIVATE) as slow:
        slow.write(b"whole")
        (draft,) = tmp_path.iterdir()
        assert not draft.name.startswith(".") and stat.S_IMODE(draft.stat().st_mode) == 0o600
        for name in ("careweb-0123456789abcdef.partial", "careweb-notes.partial"):
            (tmp_path / name).touch()
        for path in tmp_path.iterdir():
            os.utime(path, (0, 0))
        files.write_private(tmp_path / "next.zip", "")
    assert {path.name for path in tmp_path.iterdir()} == {"slow.zip", "next.zip", "careweb-notes.partial"}


def test_an_output_keeps_its_mode_and_its_link(tmp_path):
    (path := tmp_path / "scores.csv").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    for target in (path, link):
        with files.output_file(target) as file:
            file.write(target.name.encode())
        assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (target.name, 0o600)
