import os
import signal
import sys

from mining.engines.subprocesses import OUT_OF_MEMORY, ProcessLimits, run_limited


def echo(data, name):
    print(data.decode(), os.environ.get(name))


def repeat(data, count):
    sys.stdout.buffer.write(data * int(count))


def test_the_function_gets_its_input_but_not_the_environment(monkeypatch):
    monkeypatch.setenv("SECRET_KEY", "planted")
    result = run_limited(f"{__name__}.echo", b"two\nlines", ProcessLimits(), ["SECRET_KEY"])
    assert (result.returncode, result.stdout) == (0, b"two\nlines None\n")


def test_output_and_memory_end_at_their_limits():
    limits = ProcessLimits(memory_bytes=200 << 20, output_bytes=1000)
    result = run_limited(f"{__name__}.repeat", b"x", limits, ["100000"])
    assert (result.returncode, len(result.stdout)) == (-signal.SIGXFSZ, 1000)
    assert run_limited(f"{__name__}.repeat", b"x", limits, [str(300 << 20)]).returncode == OUT_OF_MEMORY
