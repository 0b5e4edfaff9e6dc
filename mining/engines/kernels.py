"""Compiled loops, and the threads that run them."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

from mining.engines.progress import Progress, silent

Function = TypeVar("Function", bound=Callable[..., Any])
Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

_ROOT = Path(__file__).parents[2]
# Parsing each file would slow the start of every command.
_IMPORT = re.compile(r"^from (mining[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _imports_of(file: Path) -> list[Path]:
    """List the files of the engines that a module imports from, or imports whole."""
    names = [
        dotted
        for module, imported in _IMPORT.findall(file.read_text("utf-8"))
        for dotted in (module, *(f"{module}.{name}" for name in re.findall(r"\w+", imported)))
    ]
    paths = (_ROOT / f"{name.replace('.', '/')}.py" for name in dict.fromkeys(names))
    return [path for path in paths if path.is_file()]


@cache
def _digest_of_sources(file: Path) -> str:
    """Hash a module and every engine that it imports, however indirectly."""
    files = [file]
    for each in files:
        files += [imported for imported in _imports_of(each) if imported not in files]
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()[:16]


class _NamedBySources(CompileResultCacheImpl):
    """Numba watches only a kernel's own file, although it compiles in the constants and helpers of others.

    With the digest in the file's name, two versions that share a cache never read each other's code.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        digest = _digest_of_sources(Path(function.__code__.co_filename))
        self._filename_base = f"{self.filename_base}-{digest}"


class _QuickCache(FunctionCache):
    """Numba's own first imports the whole compiler, and scipy's BLAS, which stored code has no need of.

    So a kernel may not use what those imports set up, or it may crash when it is loaded: hashes of text,
    numba's random numbers, or BLAS.
    """

    _impl_class = _NamedBySources

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def kernel(function: Function, **options: Any) -> Function:
    """Compile once, and release the GIL. The options are numba's.

    Numba's own `parallel=True` hangs a process that forks afterwards, so threads come from `in_threads`.
    """
    compiled: Any = numba.njit(nogil=True, **options)(function)
    compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A kernel that only others call. A real call would count references to each array."""
    return kernel(function, forceinline=True)


def thread_count() -> int:
    """As many as the process has cores, unless NUMBA_NUM_THREADS says otherwise."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or vars(numba.config)["NUMBA_DEFAULT_NUM_THREADS"])


def in_threads(
    work: Callable[[Chunk], Result], chunks: Sequence[Chunk], progress: Progress = silent, stage: str = ""
) -> Iterator[Result]:
    """Yield `work(chunk)` in order, with progress."""
    with closing(threaded(work, chunks)) as results:
        for done in range(len(chunks)):
            progress(done / len(chunks), stage)
            yield next(results)


def threaded(work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Generator[Result, None, None]:
    """Yield `work(chunk)` in order. Few are drawn ahead, so memory stays low and cancelling is quick."""
    threads = thread_count()
    if threads == 1:
        yield from map(work, chunks)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for chunk in chunks:
            running.append(pool.submit(work, chunk))
            if len(running) == 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
