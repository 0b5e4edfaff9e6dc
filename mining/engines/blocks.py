"""Work in independent blocks, for whatever computes them: this process's threads, or a site's workers too."""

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
    """A subclass is a dataclass whose fields are all that another process needs.

    A field is an array, a number, a string, None, or a dataclass or named tuple of such fields.
    """

    @abstractmethod
    def __len__(self) -> int:
        """How many blocks there are. Each should take well under a second, and none longer than the first."""

    @abstractmethod
    def compute(self, number: int) -> Arrays:
        """Changes nothing and always gives the same, since it may run in any thread, anywhere, or twice."""


def here(work: Blocks, numbers: Iterable[int] | None = None) -> Computed:
    """These blocks, or all, in this process's threads."""
    numbers = range(len(work)) if numbers is None else numbers
    return threaded(lambda number: (number, work.compute(number)), numbers)


# Gives every block at least once.
Crew = Callable[[Blocks], Computed]
_crew: ContextVar[Crew] = ContextVar("crew", default=here)


@contextmanager
def using_crew(crew: Crew) -> Iterator[None]:
    """For the engines that this thread calls meanwhile."""
    before = _crew.set(crew)
    try:
        yield
    finally:
        _crew.reset(before)


def in_blocks(work: Blocks, progress: Progress, stage: str) -> Iterator[Arrays]:
    """Yield each block's result once, in order."""
    early: dict[int, Arrays] = {}
    with closing(_crew.get()(work)) as computed:
        for wanted in range(len(work)):
            while wanted not in early:
                progress((wanted + len(early)) / len(work), stage)
                number, result = next(computed)
                if number >= wanted:
                    early[number] = result
            yield early.pop(wanted)


def take_apart(work: Blocks) -> tuple[str, dict[str, NDArray[Any]]]:
    """Its class's name, and its fields as plain arrays."""
    return f"{type(work).__module__}:{type(work).__qualname__}", dict(_leaves(work, ""))


def put_together(name: str, arrays: Mapping[str, NDArray[Any]]) -> Blocks:
    kind = pkgutil.resolve_name(name)
    if not issubclass(kind, Blocks):
        raise TypeError(f"{name} is not work in blocks")
    work: Blocks = _tree(kind, arrays, "")
    return work


def _leaves(tree: object, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if is_dataclass(tree) or hasattr(tree, "_fields"):
        for name in get_type_hints(type(tree)):
            yield from _leaves(getattr(tree, name), f"{path}.{name}")
    elif tree is not None:
        yield path, np.asarray(tree)


def _tree(kind: Any, arrays: Mapping[str, NDArray[Any]], path: str) -> Any:
    if path in arrays:
        return arrays[path] if arrays[path].ndim else arrays[path].item()
    if not any(name.startswith(f"{path}.") for name in arrays):
        return None
    if isinstance(kind, UnionType):  # With None.
        kind = get_args(kind)[0]
    return kind(
        **{name: _tree(hint, arrays, f"{path}.{name}") for name, hint in get_type_hints(kind).items()}
    )
