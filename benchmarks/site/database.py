"""Runs a measurement against an empty database, with no web server."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import CHECKOUT
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder


def in_a_database(module: str, call: str) -> None:
    """Call a module's function in another process, because Django's settings can be made only once."""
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
            script = f"import django; django.setup(); import {module}; {module}.{call}"
            subprocess.run(
                [sys.executable, "-c", script], env=os.environ | settings, cwd=CHECKOUT, check=True
            )
