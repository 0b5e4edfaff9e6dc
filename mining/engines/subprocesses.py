"""Runs a function in a process of its own, under limits, for libraries that a user's input can crash.

Run as a script, this file is that process. It imports only the standard library and the function's module.
"""

import importlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

OUT_OF_MEMORY = 33  # The exit code after a MemoryError. clingo uses the same.
_MAX_STDERR_BYTES = 1 << 20
_PROJECT_ROOT = str(Path(__file__).parents[2])


class ProcessLimits(NamedTuple):
    """What the process may use. None means no limit."""

    seconds: int | None = None
    memory_bytes: int | None = None
    output_bytes: int | None = None
    may_open_files: bool = True  # Sockets count as files.


class ProcessResult(NamedTuple):
    returncode: int  # Negative if a signal ended the process.
    stdout: bytes
    stderr: str
    timed_out: bool


def run_limited(
    function: str,
    data: bytes,
    limits: ProcessLimits,
    arguments: Sequence[str] = (),
    on_wait: Callable[[], None] = lambda: None,
) -> ProcessResult:
    """Call `function(data, *arguments)`, given by its dotted name, in a new process.

    The process inherits no secrets from the environment. `on_wait` is called four times a second, and
    cancels the work by raising.
    """
    request = json.dumps([[_PROJECT_ROOT, *filter(None, sys.path)], function, limits, list(arguments)])
    command = [sys.executable, "-I", "-S", "-B", __file__]
    env = {name: value for name, value in os.environ.items() if name == "POLARS_MAX_THREADS"}
    deadline = time.monotonic() + (limits.seconds or float("inf"))
    # Files, since the limit on output does not hold for a pipe.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        stdin.writelines([request.encode(), b"\n", data])
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err, env=env, cwd="/")
        try:
            while (running := _is_running(process)) and time.monotonic() < deadline:
                on_wait()
        finally:
            process.kill()
            process.wait()
        out.seek(0)
        err.seek(0)
        stderr = err.read(_MAX_STDERR_BYTES).decode(errors="replace")
        return ProcessResult(process.returncode, out.read(), stderr, running)


def _is_running(process: "subprocess.Popen[bytes]") -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(0.25)
    return process.returncode is None


def _apply(limits: ProcessLimits) -> None:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    for kind, limit in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, limits.seconds and limits.seconds + 2),  # In case the parent is gone.
        (resource.RLIMIT_FSIZE, limits.output_bytes),
        (resource.RLIMIT_NOFILE, None if limits.may_open_files else 0),
        (resource.RLIMIT_AS, limits.memory_bytes),
    ):
        if limit is not None:
            with suppress(ValueError):  # A lower limit holds already, or macOS has none on memory.
                resource.setrlimit(kind, (limit, limit))


def _main() -> None:
    sys.path[:], name, limits, arguments = json.loads(sys.stdin.buffer.readline())
    module, _, attribute = name.rpartition(".")
    function = getattr(importlib.import_module(module), attribute)
    _apply(ProcessLimits(*limits))
    try:
        function(sys.stdin.buffer.read(), *arguments)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    _main()
