import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mining.engines import kernels

KERNEL = """
from mining.engines.kernels import kernel
from mining.engines.units import STEP

@kernel
def step():
    return STEP

print(step(), sum(step.stats.cache_hits.values()))
"""


@pytest.mark.parametrize("cache", ["cache", ""], ids=["in NUMBA_CACHE_DIR", "beside the sources"])
def test_a_stored_kernel_is_used_only_with_the_sources_that_it_was_made_from(tmp_path, cache):
    engines = tmp_path / "mining" / "engines"
    engines.mkdir(parents=True)
    (tmp_path / "mining" / "__init__.py").touch()
    for name in ("kernels.py", "progress.py"):
        shutil.copy(Path(kernels.__file__).with_name(name), engines)
    (engines / "stepping.py").write_text(KERNEL)
    (engines / "units.py").write_text("from mining.engines import sizes\nSTEP = sizes.STEP")

    def result_and_cache_hits(step):
        (engines / "sizes.py").write_text(f"STEP = {step}")
        environment = os.environ | {"NUMBA_CACHE_DIR": cache and str(tmp_path / cache)}
        command = [sys.executable, "-B", "-m", "mining.engines.stepping"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [result_and_cache_hits(step) for step in (1, 2, 1)] == [["1", "0"], ["2", "0"], ["1", "1"]]
