"""The keys by which allauth counts wrong passwords and codes, and the resetting of those counts."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Network, ip_address

from allauth.core.internal import ratelimit
from django.conf import settings
from django.http import HttpRequest

from careweb.accounts.models import User

UNKNOWN_ADDRESS = "0.0.0.0"
NAT64 = IPv6Network("64:ff9b::/96")


def client_ip(request: HttpRequest) -> str:
    """Return the visitor's IP address, from the hops that our own proxies added.

    waitress's own reading cuts ::ffff:10.1.2.3 at a colon.
    """
    forwarded = request.headers.get("X-Forwarded-For") if settings.PROXY_COUNT else None
    hop = forwarded.split(",")[-settings.PROXY_COUNT :][0] if forwarded else request.META["REMOTE_ADDR"]
    hop = hop.strip(' "')
    for text in (hop, hop.rpartition(":")[0]):  # Some proxies add the port.
        with suppress(ValueError):
            address = ip_address(text.strip("[]"))
            # allauth counts IPv6 by its /64, which all IPv4 visitors behind a translator would share.
            return str(IPv4Address(address.packed[-4:]) if address in NAT64 else address)
    return UNKNOWN_ADDRESS


def forget_wrong_passwords(user: User) -> None:
    _forget(f"login:{user.email}")


def forget_wrong_codes(user: User) -> None:
    _forget(f"mfa-auth-user-{user.pk}")


def _forget(key: str) -> None:
    """Reset an account's count. The count for the visitor's IP address stays."""
    ratelimit.clear(HttpRequest(), app="allauth.account", action="login_failed", per="key", key=key)
