"""What monitors add to the features below them. `mining.features` finds these by name."""

from careweb.accounts.models import Member
from mining.models.review import Verdict
from mining.monitors.services import alerts


def before_undo(actor: Member, verdict: Verdict) -> None:
    """Take back the acknowledgements that a verdict made, on whichever screen it is undone."""
    alerts.undo_acknowledgements(actor=actor, verdict=verdict)
