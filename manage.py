#!/usr/bin/env python
import sys

from careweb.local.folder import default_path
from careweb.local.management import adopt_running_site, manage

if __name__ == "__main__":
    adopt_running_site(default_path())
    manage(sys.argv)
