"""The entries of the audit trail that its pages, its export and the API list."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q, QuerySet

from careweb.accounts.models import Hospital
from careweb.audit.models import Entry


def entries(
    hospital: Hospital,
    *,
    kind: str | None = None,
    actor: str | None = None,
    text: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    pseudonyms: Sequence[str] | None = None,
) -> QuerySet[Entry]:
    """Return audit entries, newest first. `text` is sought in the person's name, email and action."""
    lookups = {
        "kind": kind,
        "actor__iexact": actor,
        "at__gte": since,
        "at__lte": until,
        "patients__overlap": pseudonyms,
    }
    wanted = Q(**{lookup: value for lookup, value in lookups.items() if value})
    if text:
        named = hospital.members.filter(user__name__icontains=text).values_list("user__email", flat=True)
        wanted &= Q(actor__icontains=text) | Q(what__icontains=text) | Q(actor__in=list(named))
    return hospital.audit_entries.filter(wanted).order_by("-id")
