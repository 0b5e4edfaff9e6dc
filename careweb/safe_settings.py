"""Stops a start whose settings would put patient data at risk, and says how to fix them."""

import os
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from careweb.errors import Refusal

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MAKE_A_KEY = "Make one with `openssl rand -hex 32`, and give every process the same."
MINIMUMS = {
    "CAREWEB_IDLE_MINUTES": 1,
    "CAREWEB_LEASE_SECONDS": 2,
    "CAREWEB_PROXY_COUNT": 0,
    "CAREWEB_WORKER_MEMORY_MB": 512,
}


def check(*, own_process: bool = False, host: str = LOOPBACK[0]) -> None:
    """Refuse unsafe settings.

    `own_process` is for the commands that have no launcher to fill in the rest. `host` is listened on.
    """
    if problems := list(_problems(os.environ, own_process, host)):
        raise Refusal("\n".join(problems))


def _problems(given: Mapping[str, str], own_process: bool, host: str) -> Iterator[str]:
    if not (given.get("DATABASE_URL") or ("" if own_process else "postgres:")).startswith(
        ("postgres:", "postgresql:")
    ):
        yield "DATABASE_URL must name a PostgreSQL database: postgres://USER:PASSWORD@HOST/NAME."
    key = given.get("CAREWEB_SECRET_KEY", "")
    if (key or own_process) and (len(key) < 50 or len(set(key)) < 5):
        yield f"CAREWEB_SECRET_KEY must be a random key of at least 50 characters. {MAKE_A_KEY}"
    for name, minimum in MINIMUMS.items():
        if given.get(name) and not (given[name].isdecimal() and int(given[name]) >= minimum):
            yield f"{name} must be a whole number, {minimum} or more."

    site = urlsplit(given.get("CAREWEB_URL") or f"http://{LOOPBACK[0]}")
    if site.scheme not in ("http", "https") or not site.hostname or site.path.strip("/"):
        yield "CAREWEB_URL must be an address with no path, such as https://careweb.hospital.example."
    elif site.hostname not in LOOPBACK or host not in LOOPBACK:
        if site.scheme != "https":
            yield (
                "Other machines would reach this site without encryption. Put a proxy with TLS in front, "
                "and set CAREWEB_URL to its https:// address."
            )
        if given.get("CAREWEB_DEBUG", "0") not in ("", "0"):
            yield "CAREWEB_DEBUG shows patient data and secrets on error pages. Unset it."

    provider = [f"CAREWEB_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")]
    if any(map(given.get, provider)):
        yield from (f"Single sign-on also needs {name}." for name in provider if not given.get(name))
        issuer = urlsplit(given.get(provider[0]) or "https:")
        if issuer.scheme != "https" and issuer.hostname not in LOOPBACK:
            yield "CAREWEB_OIDC_ISSUER must be an https:// address: only TLS proves who answers for it."
