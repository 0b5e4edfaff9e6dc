"""`careweb similarity`: writes the similarity of every pair of cases, as a matrix in case order."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from careweb.analyses.calls import parameters_from
from careweb.analyses.logs import load_log
from careweb.commands.log_input import add_log_options
from careweb.commands.options import add_options
from careweb.errors import Refusal
from careweb.local.files import output_file
from mining.engines.anomaly.parameters import SimilarityParameters

MAX_CASES = {".npy": 30_000, ".csv": 20_000}  # Either file is then about 7 GB.


def configure(parser: argparse.ArgumentParser) -> None:
    limits = " or ".join(f"{extension} (up to {cases:,} cases)" for extension, cases in MAX_CASES.items())
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help=f"A file ending in {limits}")
    add_options(parser, SimilarityParameters)
    add_log_options(parser)


def run(args: argparse.Namespace) -> None:
    from mining.engines.anomaly.paper.matrix import matrix_blocks

    parameters = parameters_from(vars(args), SimilarityParameters)
    extension = args.out.suffix.lower()
    if extension not in MAX_CASES:
        raise Refusal(f"--out: the name must end in {' or '.join(MAX_CASES)}, and {args.out.name} does not.")
    log = load_log(args.log, vars(args)).log
    if log.case_count > MAX_CASES[extension]:
        raise Refusal(
            f"The log has {log.case_count:,} cases, and a {extension} matrix is written for up to "
            f"{MAX_CASES[extension]:,}. Use a part of the log, or `careweb detect`, which needs no matrix."
        )
    blocks = matrix_blocks(log, parameters)
    with output_file(args.out) as file:
        if extension == ".npy":
            header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": (log.case_count,) * 2}
            np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            if extension == ".npy":
                file.write(block.data)
            else:
                pl.from_numpy(block, orient="row").write_csv(file, include_header=False)
