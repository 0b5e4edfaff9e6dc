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


def test_an_output_keeps_its_mode_and_its_link(tmp_path):
    (path := tmp_path / "scores.csv").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    for target in (path, link):
        with files.output_file(target) as file:
            file.write(target.name.encode())
        assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (target.name, 0o600)
