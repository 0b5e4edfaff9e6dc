"""The data of a chart about one case. The page holds it signed, and sends it back to download it.

So the file has exactly what the page showed, whichever page that was, and the export is recorded.
"""

from collections.abc import Mapping, Sequence

from django.core import signing

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.models.datasets import Case
from mining.web.services.spreadsheets import spreadsheet_csv


def sign(member: Member, case: int, table: Mapping[str, Sequence[object]]) -> str:
    """Sign a chart's data with the case's key. A blind rater must not learn its pseudonym."""
    return signing.dumps([case, table], salt=_salt(member), compress=True)


def export(member: Member, signed: str) -> bytes:
    """Return the signed data as CSV, and note the patient for the request's audit entry."""
    try:
        key, table = signing.loads(signed, salt=_salt(member))
        member.patients_seen.add(Case.objects.get(pk=key).pseudonym)
    except (signing.BadSignature, Case.DoesNotExist):
        raise Refusal("That page is out of date. Open the case again, and download its data there.") from None
    return spreadsheet_csv(table)


def _salt(member: Member) -> str:
    return f"case download of member {member.pk}"
