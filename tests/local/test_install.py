"""Careweb as a package, away from the checkout. Its dependencies are this environment's."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from benchmarks.site.visitor import HOME, Visitor, log_file
from tests.commands.claims_files import FILES
from tests.local.sites import CHECKOUT, Site, clean_environment, required_program

SHIPPED = ["careweb", "mining", "static", "templates"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
ANALYSIS = """
import careweb, polars, sys
from careweb import conform, pathway
assert "mining.engines.kernels" in sys.modules
events = careweb.read(polars.read_csv("log.csv"), all_columns=True)
print(careweb.__file__, events["case"].n_unique())
"""


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=clean_environment(PYTHONPATH="", **variables), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in found}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, which CI's checkout need not be."""
    folder = tmp_path_factory.mktemp("repository")
    for name in SHIPPED:
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["pyproject.toml", "README.md", ".gitignore"]:
        shutil.copy(CHECKOUT / name, folder)
    git = [required_program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run(*git, *arguments, cwd=folder)
    return folder


def install(folder, source):
    """Gives the `careweb` command, after checking that every file came along."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(folder / "bin" / "python", "-m", "pip", "install", *OFFLINE, source, cwd=folder)
    assert files_in(packages / "mining") == files_in(CHECKOUT / "mining")
    for name in ("static", "templates"):
        assert files_in(packages / "careweb" / name) == files_in(CHECKOUT / name)
    assert (packages / "careweb" / "py.typed").exists()
    return folder / "bin" / "careweb"


def test_from_a_git_address(repository, tmp_path):
    command = install(tmp_path, f"git+{repository.as_uri()}")
    (tmp_path / "log.csv").write_bytes(log_file(30))
    assert run(command, "read", "log.csv", cwd=tmp_path).startswith("case,activity,")
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "own.lp").write_text(":- patlen(1).\n")  # Rules bring in the packaged encoding.
    study = [*(f"--{name}={name}" for name in FILES), "--outcome=G40,G41", "--atc=N03A", "--min-support=2"]
    assert "brand > " in run(command, "patterns", *study, "--rules=own.lp", cwd=tmp_path)

    # With nowhere to keep compiled code. Root ignores permissions, so a file takes each folder's place.
    for folder in list(tmp_path.glob("lib/*/site-packages/mining/**/__pycache__")):
        shutil.rmtree(folder)
        folder.touch()
    closed = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "log.csv"))
    printed = run(command.with_name("python"), "-c", ANALYSIS, cwd=tmp_path, **closed)
    assert re.match(rf"{re.escape(str(tmp_path))}\S+ 30$", printed)


def test_from_a_wheel(repository, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, repository, cwd=tmp_path)
    command = install(tmp_path / "installed", next(tmp_path.glob("*.whl")))
    with Site(tmp_path / "data", program=[command], cwd=tmp_path, PYTHONPATH="") as site:
        person = Visitor(site.url)
        person.create_first_account(site.first_account_link)
        assert person.import_log("Log", log_file(60))
        page = person.get(f"{HOME}/").text
        assets = set(re.findall(r'"(/static/[^"]+)"', page))
        assert len(assets) > 4
        assert all(map(person.get, assets))
