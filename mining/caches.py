"""Keeps patient data in a process's memory for as long as it is being used, and no longer."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

# An erasure changes the key of whatever held the patient, so every process drops that within this time.
IDLE_SECONDS = 120.0


class ExpiringCache(Generic[Value]):
    """Like `functools.lru_cache`, but a result that nobody asks for is dropped, even in an idle process."""

    def __init__(self, function: Callable[..., Value], maxsize: int) -> None:
        self._function, self._maxsize = function, maxsize
        self._entries: dict[tuple[Hashable, ...], tuple[float, Value]] = {}  # Least recently used first.
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def __call__(self, *key: Hashable) -> Value:
        entry = self._entries.get(key)
        value = entry[1] if entry else self._function(*key)
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = time.monotonic() + IDLE_SECONDS, value
            if not self._timer or len(self._entries) > self._maxsize:
                self._evict()
        return value

    def _expire(self) -> None:
        with self._lock:
            self._timer = None
            self._evict()

    def _evict(self) -> None:
        now, newest = time.monotonic(), list(self._entries.items())[-self._maxsize :]
        self._entries = {key: entry for key, entry in newest if entry[0] > now}
        if self._entries and not self._timer:
            timer = threading.Timer(next(iter(self._entries.values()))[0] - now, self._expire)
            timer.daemon = True
            timer.start()
            self._timer = timer


def expiring_cache(maxsize: int) -> Callable[[Callable[..., Value]], ExpiringCache[Value]]:
    """Decorate a function whose arguments, all positional, change whenever its data does."""
    return lambda function: ExpiringCache(function, maxsize)
