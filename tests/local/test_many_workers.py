"""Real workers on the tests' own database, with the built-in broker and with Redis."""

import random
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from django.db import connection

from careweb.celery import app
from careweb.local.processes import Child, wait_until
from mining.datasets.services import deletion
from mining.datasets.services.logs.storage import load_log
from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.jobs.services import jobs
from mining.models.bulk import load_arrays
from mining.models.jobs import Block, Job, SharedStep
from mining.studies.services import studies
from tests.engines.anomaly.paper.reference import random_log
from tests.local.sites import clean_environment, required_program
from tests.site.ward import Ward, run_jobs

pytestmark = pytest.mark.django_db(transaction=True)

SIMILARITY = AnomalyParameters(method="paper", compare="never")

# A small log stands for a large one, on any machine: it has many slow blocks, and each notes its worker.
WORKER = """
import os, pathlib, runpy, sys, time
import django
django.setup()
from mining.engines.anomaly.paper import tiles
from mining.jobs.services import steps as job_steps

folder, each_tile = pathlib.Path(sys.argv[1]), tiles.TilePass.each_tile

def slowly(work, *arguments, **options):
    if len(work.pairs.rows) > 500:
        with (folder / type(work).__name__).open("a") as marks:
            print(os.getpid(), file=marks)
        time.sleep(0.2 if type(work).__name__ == "_FrontSearch" else 0.02)
        while (folder / "hold").exists():
            time.sleep(0.02)
    return each_tile(work, *arguments, **options)

tiles.MAX_MATRIX_TRACES, tiles.BLOCK_CELLS, tiles.TilePass.each_tile = 0, 1, slowly
job_steps.WORTH_SHARING_SECONDS = 0
del sys.argv[1]
runpy.run_module("careweb.local.worker", run_name="__main__")
"""


@pytest.fixture(params=["built-in", "Redis"])
def broker_url(request):
    if request.param == "built-in":
        yield "builtin://database"
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        path = Path(folder, "redis")
        command = [required_program("redis-server"), "--port", "0", "--unixsocket", path, "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            try:
                assert wait_until(path.exists, 30)
                yield f"redis+socket://{path}"
            finally:
                server.terminate()


@pytest.fixture
def start_worker(broker_url, database_url, tmp_path, monkeypatch):
    environment = clean_environment(
        DATABASE_URL=urlsplit(database_url)._replace(path=connection.settings_dict["NAME"]).geturl(),
        CELERY_BROKER_URL=broker_url,
        CAREWEB_SECRET_KEY=secrets.token_hex(32),
        CAREWEB_URL="http://127.0.0.1",
        DJANGO_SETTINGS_MODULE="careweb.settings",
        NUMBA_NUM_THREADS="1",
    )
    with ExitStack() as stack:
        broker, send = stack.enter_context(app.connection_for_write(broker_url)), app.send_task
        monkeypatch.setattr(app, "send_task", lambda *a, **k: send(*a, **k, connection=broker))

        def start_worker(role):
            worker = Child([sys.executable, "-c", WORKER, str(tmp_path), role], env=environment)
            stack.callback(worker.kill)
            return worker

        yield start_worker


def start(ward, dataset):
    return studies.start_study(
        actor=ward.researcher, dataset=dataset, kind="anomaly", name="Test", parameters=SIMILARITY
    )


def reaches(run, state):
    return wait_until(Job.objects.filter(run=run, state=state).exists, 90)


def large_log(ward):
    return ward.add_log(random_log(random.Random(0), 1100, longest=12, times=10**5, unit=10**6))


def test_two_workers_share_a_study_and_a_killed_helper_changes_no_bit(start_worker, tmp_path):
    workers = [start_worker("studies") for _ in range(2)]
    ward = Ward("Large")
    run = start(ward, large_log(ward))
    last_pass = tmp_path / "_FrontSearch"
    last_pass.touch()
    assert wait_until(lambda: len(set(last_pass.read_text().split())) == 2, 90)
    owner = int(last_pass.read_text().split()[0])
    next(worker for worker in workers if worker.process.pid != owner).kill()
    assert reaches(run, "done")
    alone = run_study(load_log(run.version), SIMILARITY)
    assert np.array_equal(load_arrays(run, "normality")["sweep"], alone.sweep.normality)
    stored = list(run.scores.order_by("trace__case__pseudonym").values_list("rank", "neighbours"))
    case_of = {rank: case for case, (rank, _) in enumerate(stored)}
    steps = [case_of[rank] for _, neighbours in stored for rank in neighbours]
    assert steps == alone.fronts.case.tolist()
    assert (Job.objects.get().attempts, SharedStep.objects.count(), Block.objects.count()) == (1, 0, 0)


def test_large_studies_that_outnumber_the_workers_hold_up_no_other_hospital(start_worker, tmp_path):
    workers = [start_worker(role) for role in ("studies", "studies")]
    busy, other = Ward("Busy"), Ward("Other")
    (tmp_path / "hold").touch()
    large = large_log(busy)
    for _ in range(4):
        start(busy, large)
    assert wait_until(lambda: jobs.long_jobs(Job.State.RUNNING).count() == 2, 90)
    workers.append(start_worker("standby"))
    assert reaches(start(other, other.log), "done")
    assert sorted(busy.hospital.jobs.values_list("state", flat=True)) == ["queued"] * 2 + ["running"] * 2

    held = start(other, large_log(other))
    assert reaches(held, "running")
    for worker in workers:
        worker.process.send_signal(signal.SIGTERM)
    assert wait_until(lambda: Job.objects.filter(state="queued", attempts=0).count() == 5, 10)
    deletion.delete_dataset(actor=busy.admin, dataset=large)
    deletion.delete_dataset(actor=other.admin, dataset=held.study.dataset)
    run_jobs()
    assert (SharedStep.objects.count(), Block.objects.count()) == (0, 0)
