import hmac
from base64 import b32encode

from careweb.accounts.models import Hospital

READABLE = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ")


def test_a_pseudonym_is_the_first_60_bits_of_the_hmac_in_base_32():
    for key in ("one key", "another"):
        for identifier in ("", "Zoë", *map(str, range(200))):
            text = b32encode(hmac.digest(key.encode(), identifier.encode(), "sha256")).translate(READABLE)
            expected = b"-".join([text[:4], text[4:8], text[8:12]]).decode()
            assert Hospital(pseudonym_key=key).pseudonym(identifier) == expected
