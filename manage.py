#!/usr/bin/env python
import os
import sys

from django.core.management import execute_from_command_line

from careweb.local.folder import default_path
from careweb.local.management import adopt_running_site

if __name__ == "__main__":
    adopt_running_site(default_path())
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "careweb.settings")
    execute_from_command_line(sys.argv)
