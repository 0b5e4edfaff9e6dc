"""What can be known of docker/ without an engine: that it agrees with the product."""

import re
import subprocess
import sys
from pathlib import Path

import pygraphviz
import pytest
import yaml

from careweb import safe_settings, system_libraries
from tests.local.sites import CHECKOUT, careweb, required_program

SERVICES = yaml.safe_load((CHECKOUT / "docker" / "compose.yaml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if service["image"] == "careweb:local"}
DOT_ENV = {
    "CAREWEB_HOST": "careweb.hospital.example",
    "CAREWEB_SECRET_KEY": "0123456789abcdef" * 4,
    "DATABASE_PASSWORD": "one",
    "BROKER_PASSWORD": "two",
}
# By the start of a library's name.
IN_ANY_DEBIAN = (
    "ld-linux",
    "libc.",
    "libdl.",
    "libgcc_s",
    "libm.",
    "libpthread",
    "librt.",
    "libstdc",
    "libz.",
)
PACKAGE_OF = {"libgobject-2.0": "libglib2.0-0", "libglib-2.0": "libglib2.0-0", "libX11": "libx11-6"}


@pytest.mark.parametrize("name", OURS)
def test_each_service_has_a_real_command_and_safe_settings(name, monkeypatch):
    assert careweb(*OURS[name]["command"], "--help").returncode == 0
    settings = (CHECKOUT / "careweb" / "settings.py").read_text()
    for variable, value in OURS[name]["environment"].items():
        assert variable == "CELERY_BROKER_URL" or f'"{variable}"' in settings
        monkeypatch.setenv(
            variable, re.sub(r"\$\{(\w+)[^}]*}", lambda match: DOT_ENV.get(match[1], ""), value)
        )
    safe_settings.check(own_process=True, host="0.0.0.0")


def test_only_the_proxy_has_ports():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux wheels lean on the system")
def test_the_image_and_the_run_script_install_every_library_that_graphviz_needs():
    bundled = sorted(Path(pygraphviz.__file__).parents[1].glob("pygraphviz.libs/*"))
    names = {name for path in bundled for name in needed_by(path)} - {path.name for path in bundled}
    wanted = {
        PACKAGE_OF.get(stem, stem.lower() + version)
        for name in names
        if not name.startswith(IN_ANY_DEBIAN)
        for stem, version in [name.split(".so.")]
    }
    assert wanted == set(system_libraries.DEBIAN_PACKAGES.split())
    for file in ("run", "docker/Dockerfile"):
        assert system_libraries.DEBIAN_PACKAGES in (CHECKOUT / file).read_text()


def needed_by(path):
    listing = subprocess.check_output([required_program("readelf"), "-d", path], text=True)
    return re.findall(r"NEEDED.*\[(.+)]", listing)


@pytest.mark.parametrize("command", [["up"], ["pathway", "log.csv", "--out", "pathway.svg"]])
def test_a_missing_library_gives_the_line_to_type(command, tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libX11.so.6: no such file')")
    (tmp_path / "log.csv").write_text("case,activity,time\n1,Triage,2024-01-31\n")
    monkeypatch.chdir(tmp_path)
    refused = careweb(*command, CAREWEB_DATA=str(tmp_path / "data"))
    assert "libX11.so.6" in refused.stderr
    assert "sudo apt-get install" in refused.stderr
    assert "Traceback" not in refused.stderr
