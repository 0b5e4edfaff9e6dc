"""Studies on real workers: two against one, the largest similarity study, fairness, and what a case costs."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import CHECKOUT, Bench
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder


def run(bench: Bench) -> None:
    """Measure in another process, because Django's settings can be made only once."""
    sepsis = bench.file("sepsis/sepsis.csv").resolve()
    with tempfile.TemporaryDirectory() as path:
        folder = DataFolder(Path(path))
        with folder.claimed(), Cluster(folder) as cluster:
            cluster.start()
            settings = {
                "DJANGO_SETTINGS_MODULE": "careweb.settings",
                "DATABASE_URL": cluster.url,
                "CELERY_BROKER_URL": "",
                "CAREWEB_SECRET_KEY": secrets.token_hex(32),
                "CAREWEB_URL": "http://127.0.0.1",
                "NUMBA_NUM_THREADS": "1",
            }
            measure = f"measure({str(sepsis)!r}, quick={bench.quick})"
            script = f"import django; django.setup(); from benchmarks.scaling import measure; {measure}"
            subprocess.run(
                [sys.executable, "-c", script], env=os.environ | settings, cwd=CHECKOUT, check=True
            )
