"""Finds PostgreSQL's programs on this machine, or installs them."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from careweb.errors import Refusal
from careweb.local.processes import note

MIN_VERSION = 14  # Django's limit.
USUAL_PLACES = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
]


def server_account() -> pwd.struct_passwd | None:
    """Return the account that root runs PostgreSQL under, since it refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def server_options() -> dict[str, Any]:
    """Return the options that run a PostgreSQL program under its account, without the PG* variables."""
    options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if account := server_account():
        options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return options


def programs_folder(version: int | None = None) -> Path:
    """Return the folder with `postgres` and `initdb`: of the major version given, or else the newest."""
    if found := find(version):
        return found
    wanted = f"PostgreSQL {version}, which made this database," if version else "PostgreSQL"
    if chosen := os.environ.get("CAREWEB_POSTGRES_BIN"):
        raise Refusal(f"{wanted} cannot be run from {chosen}. Correct or unset CAREWEB_POSTGRES_BIN.")
    for commands in _installers(version):
        note(f"Installing PostgreSQL: {' && '.join(map(shlex.join, commands))}")
        if all(_succeeds(command) for command in commands) and (found := find(version)):
            return found
    raise Refusal(
        f"{wanted} is not installed. Install it with this line, or set DATABASE_URL:\n"
        f"  {_line_to_type(version)}"
    )


def find(version: int | None) -> Path | None:
    folders = {_major_version(folder): folder for folder in _candidates()}
    usable = [major for major in folders if major >= MIN_VERSION and version in (None, major)]
    return folders[max(usable)] if usable else None


def _candidates() -> list[Path]:
    if chosen := os.environ.get("CAREWEB_POSTGRES_BIN"):
        return [Path(chosen).resolve()]
    folders = [folder for place in USUAL_PLACES for folder in Path("/").glob(place)]
    folders += _own_installations().glob("*/bin")
    if on_path := shutil.which("postgres"):
        folders.append(Path(on_path).resolve().parent)
    return folders


def _major_version(folder: Path) -> int:
    """Return the server's major version, or 0 if there is none that its account can reach."""
    try:
        answer = subprocess.run([folder / "postgres", "-V"], capture_output=True, **server_options())
    except OSError:
        return 0
    match = re.search(rb"\(PostgreSQL\) (\d+)", answer.stdout)
    return int(match[1]) if match else 0


def _own_installations() -> Path:
    # Root's home is closed to the server's account.
    return Path("/opt/careweb-postgresql") if server_account() else user_data_path("careweb-postgresql")


def _installers(version: int | None) -> list[list[list[str]]]:
    """List the commands of each way to install it that needs no password."""
    ways = []
    if conda := next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None):
        prefix = _own_installations() / str(version or "default")
        create = [conda, "create", "-qy", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
        ways.append([[*create, _package("=", version)]])
    if os.geteuid() == 0 and shutil.which("apt-get"):
        ways.append([["apt-get", "update", "-qq"], ["apt-get", "install", "-qqy", _package("-", version)]])
    if os.geteuid() != 0 and shutil.which("brew"):
        ways.append([["brew", "install", _package("@", version)]])
    return ways


def _succeeds(command: list[str]) -> bool:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=environment, umask=0o022)
    return done.returncode == 0


def _line_to_type(version: int | None) -> str:
    if sys.platform == "darwin":
        return f"brew install {_package('@', version)}"
    if shutil.which("dnf"):
        return f"sudo dnf install postgresql{version or ''}-server"
    return f"sudo apt-get install {_package('-', version)}"


def _package(separator: str, version: int | None) -> str:
    return f"postgresql{separator}{version}" if version else "postgresql"
