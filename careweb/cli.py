"""`careweb COMMAND`: finds the command's module, runs it, and turns refusals into plain messages."""

import argparse
import gc
import os
import signal
import sys
from importlib import import_module

from careweb import __version__, system_libraries
from careweb.analyses.messages import on_command_line
from careweb.analyses.outputs import check_outputs
from careweb.errors import Refusal

# Each is a module of careweb.commands with configure(parser) and run(args), imported only when called.
COMMANDS = {
    "up": "Start the site: database, workers and web server",
    "migrate": "Bring an outside database up to date, and print how to sign in",
    "web": "Run the web server alone, on an outside database",
    "worker": "Run one worker alone, on an outside database",
    "backup": "Write everything that the site stores to a file",
    "restore": "Fill an empty site from a backup",
    "password-link": "Print a one-time link with which a person chooses a new password",
    "reset-two-factor": "Let a person who lost their device sign in without a code",
    "read": "Print a log's events as Careweb reads them",
    "activities": "Propose what a log's activities mean: groups, where a stay ends and more",
    "similarity": "Write the similarity of every pair of cases",
    "detect": "Score each case for how unusual its care was",
    "evaluate": "Measure how well scores and flags match labels",
    "pathway": "Infer the pathway that a log follows",
    "conform": "Check a log's cases against a pathway",
    "score": "Score a pathway against another by Eff and CfRU",
    "simulate": "Generate a log from a pathway",
    "patterns": "Find treatment sequences that precede an outcome",
    "indicator": "Chart a quality indicator by period",
    "samples": "Write synthetic files to try the analyses on",
    "compile": "Compile the analyses now, not at their first use",
    "test": "Run the test suite (in a checkout)",
    "bench": "Run the benchmarks (in a checkout)",
}


def main() -> None:
    gc.set_threshold(200_000)  # Imports make many lasting objects, which the default scans again and again.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Idle BLAS threads otherwise spin after loading.
    try:
        try:
            _run_command()
        except ImportError:
            system_libraries.check()
            raise
        sys.stdout.flush()
        gc.freeze()  # Spares the collection at exit.
    except BrokenPipeError:
        # The reader left early, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (Refusal, OSError) as error:
        sys.exit(f"careweb: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _run_command() -> None:
    parser = argparse.ArgumentParser(prog="careweb", description="Answers from a hospital's event logs.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if sys.argv[1:2] == [name]:
            command = import_module(f"careweb.commands.{name.replace('-', '_')}")
            command.configure(subparser)
    args = parser.parse_args()
    gc.freeze()  # What is loaded by now stays to the end.
    with on_command_line():
        check_outputs(vars(args))
        command.run(args)
