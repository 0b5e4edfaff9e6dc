"""`careweb restore`: fills an empty site from a backup."""

import argparse
import os
import time
from pathlib import Path

from django.core.management import call_command
from django.db import transaction

from careweb.errors import Refusal
from careweb.local.files import write_private
from careweb.local.folder import DataFolder, add_data_option
from careweb.local.management import site_database
from careweb.local.processes import note
from careweb.operations import backups


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="Made by `careweb backup`")
    add_data_option(parser)


def run(args: argparse.Namespace) -> None:
    folder, given_key = DataFolder(args.data), os.environ.get("CAREWEB_SECRET_KEY")
    with backups.opened(args.file) as archive:
        key = archive.read(backups.SECRET_KEY).decode()
        if given_key and given_key != key:
            raise Refusal(
                "CAREWEB_SECRET_KEY is not the key of the site that was backed up, without which nobody's "
                f"two-factor codes would work. Set it to what this prints: unzip -p {args.file} secret-key"
            )
        if not given_key:
            _check_key_may_go_in(folder, key)
        with site_database(folder):
            with transaction.atomic():
                backups.load(archive)
                if not given_key:
                    _keep_key(folder, key)
            call_command("migrate", interactive=False, verbosity=0)
    note("Restored. Start the site as usual.")


def _holds_another(folder: DataFolder, key: str) -> bool:
    return folder.key_file.exists() and folder.secret(folder.key_file.name) != key


def _check_key_may_go_in(folder: DataFolder, key: str) -> None:
    if folder.running_environment() and (_holds_another(folder, key) or not os.environ.get("DATABASE_URL")):
        raise Refusal(f"Careweb is running on {folder.path}. Stop it, or choose another folder with --data.")
    if os.environ.get("DATABASE_URL") and folder.database.exists() and _holds_another(folder, key):
        raise Refusal(f"{folder.path} holds another site and its key. Choose another folder with --data.")


def _keep_key(folder: DataFolder, key: str) -> None:
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if _holds_another(folder, key):  # It may be all there is of some other database's key.
        folder.key_file.rename(f"{folder.key_file}.replaced-{time.time_ns()}")
    write_private(folder.key_file, key)
