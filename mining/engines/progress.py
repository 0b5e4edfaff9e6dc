"""The callback through which long work reports its progress and is cancelled."""

from collections.abc import Callable

# Called with the share done (0 to 1) and the current stage in plain words, about once a second or more
# often, from the thread that called the engine. The caller cancels the work by raising from it.
Progress = Callable[[float, str], None]


def silent(share: float, stage: str) -> None:
    """Ignore progress."""


def part_of(progress: Progress, begin: float, end: float) -> Progress:
    """Return the callback for a step that takes the whole work from `begin` to `end`."""
    return lambda share, stage: progress(begin + share * (end - begin), stage)
