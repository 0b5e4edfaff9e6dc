import os
import subprocess
import sys

import pytest

from careweb import safe_settings
from careweb.errors import Refusal
from tests.local.sites import CHECKOUT, careweb, clean_environment

PRODUCTION = {
    "DATABASE_URL": "postgres:///careweb?host=/nowhere",
    "CAREWEB_SECRET_KEY": "0123456789abcdef" * 4,
    "CAREWEB_URL": "https://careweb.hospital.example",
}
PROVIDER = {"CAREWEB_OIDC_CLIENT_ID": "a", "CAREWEB_OIDC_CLIENT_SECRET": "b"}


def test_production_settings_pass_djangos_checks():
    command = [sys.executable, CHECKOUT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, env=clean_environment(**PRODUCTION), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("change", "mend"),
    [
        ({"CAREWEB_DEBUG": "true"}, "Unset it"),
        ({"CAREWEB_URL": "http://careweb.hospital.example"}, "proxy with TLS"),
        ({"CAREWEB_URL": ""}, "proxy with TLS"),
        ({"CAREWEB_URL": "https://hospital.example/careweb"}, "no path"),
        ({"CAREWEB_SECRET_KEY": ""}, "openssl rand"),
        ({"CAREWEB_SECRET_KEY": "x" * 64}, "openssl rand"),
        ({"DATABASE_URL": ""}, "postgres://"),
        ({"CAREWEB_IDLE_MINUTES": "never"}, "whole number"),
        (PROVIDER, "also needs CAREWEB_OIDC_ISSUER"),
        (PROVIDER | {"CAREWEB_OIDC_ISSUER": "http://provider.example"}, "https://"),
    ],
)
def test_an_unsafe_setting_is_refused_with_its_mend(monkeypatch, change, mend):
    monkeypatch.setattr(os, "environ", dict(PRODUCTION))
    safe_settings.check(own_process=True, host="0.0.0.0")
    os.environ.update(change)
    with pytest.raises(Refusal, match=mend):
        safe_settings.check(own_process=True, host="0.0.0.0")


@pytest.mark.parametrize("command", ["up", "migrate", "web", "worker"])
def test_every_way_of_starting_checks(command, tmp_path):
    done = careweb(command, **PRODUCTION, CAREWEB_DEBUG="1", CAREWEB_DATA=str(tmp_path))
    assert (done.returncode, "CAREWEB_DEBUG" in done.stderr) == (1, True)
