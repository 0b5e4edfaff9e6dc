import io
import shlex
import sys

import polars as pl
import pytest

from careweb.cli import main
from careweb.commands.samples import write_samples


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_samples(folder)
    return folder


@pytest.fixture
def command(monkeypatch, capfd, samples):
    """Run a command among the samples, and give its table as text."""
    monkeypatch.chdir(samples)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["careweb", *shlex.split(line)])
        main()
        return pl.read_csv(io.StringIO(capfd.readouterr().out), infer_schema=False)

    return run
