"""`careweb compile`: runs each analysis once, so that nobody's first study waits for the compiler."""

import argparse
from contextlib import chdir, redirect_stderr, suppress
from dataclasses import replace
from importlib import import_module
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from careweb.analyses.messages import on_command_line
from careweb.commands.samples import write_samples
from careweb.local import compiled
from mining.engines.anomaly.paper.alignment import align
from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.usual_order import in_usual_order
from mining.engines.pathways.conformance.block_usage import BlockUsage
from mining.engines.pathways.conformance.comparison import GradedTimes, compare
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.discovery.sampling import sample_of
from mining.engines.pathways.drawing.diagram import diagram_of
from mining.engines.pathways.traces import Traces
from mining.engines.synthetic.surgery import surgical_log

_CLAIMS = "--deliveries deliveries.csv --diagnoses diagnoses.csv --drugs drugs.csv"
REHEARSALS = [
    "detect surgery.csv --out out.csv",
    "detect surgery.csv --method paper --train surgery.csv --out out.csv",
    "similarity surgery.csv --out out.npy",
    "similarity surgery.csv --method edit --out out.npy",
    "pathway heart-failure.csv --out model.svg",
    "pathway heart-failure.csv --detail 3 --out model.json",
    "conform model.json heart-failure.csv --out out.csv",
    f"patterns {_CLAIMS} --outcome G40 --atc N03A --out out.csv",
    "patterns --log surgery.csv --max-length 2 --out out.csv",
]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add nothing: the command has no options."""


def run(args: argparse.Namespace) -> None:
    marker = compiled.marker()  # Beforehand, since a source may change meanwhile.
    _rehearse()
    with suppress(OSError):  # Without it, the next start only looks again.
        marker.touch()


def _rehearse() -> None:
    with TemporaryDirectory() as folder, chdir(folder), on_command_line(), redirect_stderr(StringIO()):
        write_samples(Path())
        for name, *arguments in map(str.split, REHEARSALS):
            command, parser = import_module(f"careweb.commands.{name}"), argparse.ArgumentParser()
            command.configure(parser)
            command.run(parser.parse_args(arguments))
    # What only the site, or a large log, asks for.
    log = surgical_log(30, 0)
    Traces.of(log).sample(2)
    sample_of(log, 100, 1)
    pathway = infer(log)
    BlockUsage(pathway, log, diagram_of(pathway).arrows)
    in_usual_order(replace(log, precision=(np.arange(log.event_count) % 2).astype(np.uint8)))
    run_study(log, AnomalyParameters(method="paper"))
    align(log.events(0), log.events(1))
    first = np.arange(2) == 0
    compare({}, {"time": GradedTimes.of(np.packbits(first), np.ones(1))}, first, ~first)
