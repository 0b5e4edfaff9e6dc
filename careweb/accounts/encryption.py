from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac


def cipher(purpose: str, owner: str = "") -> Fernet:
    """Return a cipher whose key is derived from the site's secret, the purpose and the owner."""
    return Fernet(urlsafe_b64encode(salted_hmac(purpose, owner, algorithm="sha256").digest()))
