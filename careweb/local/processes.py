"""Child processes that never outlive their launcher, and are started again when they die."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from careweb.errors import Refusal

MAX_PAUSE_SECONDS = 30.0


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Leave the block at the first signal to stop. Later ones do not break off the orderly stop."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for each in signals:
        signal.signal(each, interrupt)
    with suppress(KeyboardInterrupt):
        yield


class Child:
    """A process in a group of its own, so that Ctrl-C reaches only the launcher, which stops things in order.

    The group's leader is a shell that waits on a pipe from the launcher. However the launcher ends, even by
    kill -9, the pipe closes and the shell sends the group `if_orphaned`.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        stop_signal: signal.Signals = signal.SIGTERM,
        if_orphaned: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.stop_signal = stop_signal
        self.started_at = time.monotonic()
        watch = f"read -r _; kill -s {if_orphaned.name.removeprefix('SIG')} 0"
        self._watcher = subprocess.Popen(["/bin/sh", "-c", watch], stdin=subprocess.PIPE, process_group=0)
        options.setdefault("stdin", subprocess.DEVNULL)
        self.process = subprocess.Popen(command, process_group=self._watcher.pid, **options)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        """End the whole group. Its id cannot have been reused while the leader is unreaped."""
        if self._watcher.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
                os.killpg(self._watcher.pid, signal.SIGKILL)
            self._watcher.communicate()
            self.process.wait()


def stop(children: Sequence[Child], grace: float) -> None:
    for child in children:
        child.process.send_signal(child.stop_signal)
    wait_until(lambda: not any(child.alive for child in children), grace)
    for child in children:
        child.kill()


@dataclass
class Service:
    name: str
    start: Callable[[], Child]
    child: Child
    pause: float = 0.0
    due_at: float | None = None

    def restart_if_dead(self) -> None:
        """Start it again if it died: at once, or after a growing pause if it keeps dying."""
        now = time.monotonic()
        if self.child.alive:
            return
        if self.due_at is None:
            self.child.kill()
            code = self.child.process.returncode
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            note(f"The {self.name} stopped ({cause}). Starting it again.")
            if now - self.child.started_at > MAX_PAUSE_SECONDS:
                self.pause = 0
            self._postpone(now)
        elif now >= self.due_at:
            try:
                self.child, self.due_at = self.start(), None
            except (Refusal, OSError) as error:
                note(str(error))
                self._postpone(time.monotonic())

    def _postpone(self, now: float) -> None:
        self.due_at = now + self.pause
        self.pause = min(2 * self.pause or 0.5, MAX_PAUSE_SECONDS)


def supervise(services: Sequence[Service]) -> NoReturn:
    while True:
        for service in services:
            service.restart_if_dead()
        time.sleep(0.2)
