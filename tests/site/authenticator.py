import hmac
import time
from base64 import b32decode


def code_of(secret):
    """As an authenticator app makes it (RFC 6238)."""
    digest = hmac.digest(b32decode(secret), (int(time.time()) // 30).to_bytes(8), "sha1")
    return f"{(int.from_bytes(digest[digest[-1] % 16 :][:4]) & 0x7FFFFFFF) % 10**6:06}"
