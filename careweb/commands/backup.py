"""`careweb backup`: writes everything that the site stores to a file."""

import argparse
import os
from pathlib import Path

from careweb.errors import Refusal
from careweb.local.files import PRIVATE, whole_file
from careweb.local.folder import DataFolder, add_data_option
from careweb.local.management import adopt_running_site, site_database
from careweb.local.processes import note
from careweb.operations import backups


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="Only you will be able to read it")
    parser.add_argument("--overwrite", action="store_true", help="Replace FILE, once the new one is whole")
    add_data_option(parser)


def run(args: argparse.Namespace) -> None:
    folder, path = DataFolder(args.data), args.file.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(f"Cannot write {args.file}. Name a file in a folder that exists.")
    if path.exists() and path.stat().st_size and not args.overwrite:
        raise Refusal(f"{args.file} exists. Choose another name, or add --overwrite.")
    if not adopt_running_site(args.data) and not folder.database.exists():
        raise Refusal(f"There is no site in {folder.path}. Name its folder with --data, or set DATABASE_URL.")
    key = os.environ.get("CAREWEB_SECRET_KEY")
    if not key and not folder.key_file.exists():
        raise Refusal(
            "A backup needs the site's key. Set CAREWEB_SECRET_KEY, or name its folder with --data."
        )
    with site_database(folder), whole_file(path, PRIVATE) as file:
        backups.write(file, key or folder.secret(folder.key_file.name))
    note(f"Wrote {args.file}. It holds all patient data and the site's secret key, and is not encrypted.")
