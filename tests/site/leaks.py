"""Finds what a response gives away."""

import io
import re
import zipfile
from base64 import b64decode

from tests.site.ward import YEAR

A_DATE = re.compile(rf"\b({YEAR}|{YEAR + 1})[-/]\d\d|[A-Z][a-z]{{2}} ({YEAR}|{YEAR + 1})\b")


def all_text(response):
    """With charts' data downloads and archives unpacked."""
    body = response.getvalue()
    if zipfile.is_zipfile(io.BytesIO(body)):
        archive = zipfile.ZipFile(io.BytesIO(body))
        body = b"".join(map(archive.read, archive.namelist()))
    body += b"".join(map(b64decode, re.findall(rb"text/csv;base64,([\w+/=]+)", body)))
    return body.decode(errors="replace") + str(response.headers)
