"""A worker's process. Its argument is the queue that it serves."""

import os
import sys
import warnings

from celery.exceptions import SecurityWarning

from careweb.celery import app


def main() -> None:
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would load every page's code.
    # Celery warns root of pickled messages, which this application does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--queues", sys.argv[1], *alone])


if __name__ == "__main__":
    main()
