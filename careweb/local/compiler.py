"""The process that compiles the analyses while the site has nothing better to do."""

import os
from argparse import Namespace

from careweb.local import compiled

if __name__ == "__main__":
    os.nice(19)
    if not compiled.marker().exists():
        from careweb.commands.compile import run  # Even loading it should give way.

        run(Namespace())
