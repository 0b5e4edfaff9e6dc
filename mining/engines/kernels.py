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


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function once, to run without the GIL. The options are numba's.

    Numba's own `parallel=True` hangs a process that forks afterwards, so threads come from `in_threads`.
    """
    # Numba watches only a kernel's own file, although it compiles in the constants and helpers of others.
    # It names its cache files after the function, so with a digest there no version reads another's code.
    function.__qualname__ += f"_{_digest_of_sources(Path(function.__code__.co_filename))}"
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder can be written to.
        return cast(Function, numba.njit(nogil=True, **options)(function))


def view_kernel(function: Function, **options: Any) -> Function:
    """Compile a kernel that allocates no array, and so can skip the slow counting of references."""
    return kernel(function, _nrt=False, **options)


def inner_kernel(function: Function, **options: Any) -> Function:
    """Compile a `view_kernel` that only other kernels call. It divides by zero as numpy does."""
    return view_kernel(
        function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


def inlined(function: Function) -> Function:
    """Compile an `inner_kernel` into each of its callers."""
    return inner_kernel(function, forceinline=True)


def thread_count() -> int:
    """Return the number of cores that the process has, unless NUMBA_NUM_THREADS says otherwise."""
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
