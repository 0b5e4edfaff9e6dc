"""Records that the analyses are compiled, which takes seconds to find out by running them."""

import hashlib
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

ENGINES = Path(__file__).parents[2] / "mining" / "engines"


def marker() -> Path:
    """Name the file that exists once these sources are compiled. It lies with the compiled code."""
    sources = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in sorted(ENGINES.rglob("*.py"))]
    digest = hashlib.sha256(repr([sources, sys.version, version("numba"), platform.node()]).encode())
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or ENGINES / "__pycache__")
    return folder / f"compiled-{digest.hexdigest()[:16]}"
