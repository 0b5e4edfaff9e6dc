from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac


def cipher(purpose: str, owner: str = "") -> Fernet:
    """Encrypts with a key made from the site's. Decrypting takes the same purpose and owner."""
    return Fernet(urlsafe_b64encode(salted_hmac(purpose, owner, algorithm="sha256").digest()))
