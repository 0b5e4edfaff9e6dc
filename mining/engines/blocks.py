"""Work split into independent blocks, which this process's threads or a site's workers compute."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import threaded
from mining.engines.progress import Progress

Arrays = tuple[NDArray[Any], ...]
Computed = Generator[tuple[int, Arrays], None, None]  # Blocks with their numbers, in any order.


class Blocks(ABC):
    """Work that can be computed a block at a time.

    A subclass is a dataclass whose fields are all that another process needs.

    A field is an array, a number, a string, None, or a dataclass or named tuple of such fields.
    """

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of blocks.

        Each should take well under a second, and none longer than the first.
        """

    @abstractmethod
    def compute(self, number: int) -> Arrays:
        """Return one block's result.

        It must change nothing and always give the same, since it may run in any thread, anywhere, or twice.
        """


def compute_locally(work: Blocks, numbers: Iterable[int] | None = None) -> Computed:
    """Compute these blocks, or all, in this process's threads."""
    numbers = range(len(work)) if numbers is None else numbers
    return threaded(lambda number: (number, work.compute(number)), numbers)


# Computes work in blocks, and yields every block at least once.
Executor = Callable[[Blocks], Computed]
_executor: ContextVar[Executor] = ContextVar("executor", default=compute_locally)


@contextmanager
def using_executor(executor: Executor) -> Iterator[None]:
    """Set the executor for the engines that this thread calls meanwhile."""
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)


def in_blocks(work: Blocks, progress: Progress, stage: str) -> Iterator[Arrays]:
    """Yield each block's result once, in order."""
    pending: dict[int, Arrays] = {}
    with closing(_executor.get()(work)) as computed:
        for wanted in range(len(work)):
            while wanted not in pending:
                progress((wanted + len(pending)) / len(work), stage)
                number, result = next(computed)
                if number >= wanted:
                    pending[number] = result
            yield pending.pop(wanted)


def serialise(work: Blocks) -> tuple[str, dict[str, NDArray[Any]]]:
    """Return the name of the work's class, and its fields as plain arrays."""
    return f"{type(work).__module__}:{type(work).__qualname__}", dict(_flatten(work, ""))


def deserialise(name: str, arrays: Mapping[str, NDArray[Any]]) -> Blocks:
    kind = pkgutil.resolve_name(name)
    if not issubclass(kind, Blocks):
        raise TypeError(f"{name} is not work in blocks")
    work: Blocks = _unflatten(kind, arrays, "")
    return work


def _flatten(tree: object, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if is_dataclass(tree) or hasattr(tree, "_fields"):
        for name in get_type_hints(type(tree)):
            yield from _flatten(getattr(tree, name), f"{path}.{name}")
    elif tree is not None:
        yield path, np.asarray(tree)


def _unflatten(kind: Any, arrays: Mapping[str, NDArray[Any]], path: str) -> Any:
    if path in arrays:
        return arrays[path] if arrays[path].ndim else arrays[path].item()
    if not any(name.startswith(f"{path}.") for name in arrays):
        return None
    if isinstance(kind, UnionType):  # With None.
        kind = get_args(kind)[0]
    return kind(
        **{name: _unflatten(hint, arrays, f"{path}.{name}") for name, hint in get_type_hints(kind).items()}
    )
