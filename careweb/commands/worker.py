import argparse

from careweb import safe_settings, system_libraries
from careweb.celery import QUEUES
from careweb.local.child_setup import load_site
from careweb.local.launcher import launch_worker
from careweb.local.processes import until_interrupted
from careweb.operations import schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--queue", choices=QUEUES, help="Serve only this queue; a site needs each served")


def run(args: argparse.Namespace) -> None:
    safe_settings.check(own_process=True)
    system_libraries.check()
    load_site()
    schema.require_current()
    with until_interrupted():
        launch_worker(args.queue or ",".join(QUEUES))
