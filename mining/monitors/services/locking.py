"""The lock under which a monitor's stays, alerts and tuning change."""

from careweb import locks
from careweb.errors import Refusal
from mining.models.monitors import Monitor


def lock(monitor: Monitor) -> None:
    """Lock and reload the monitor, until the transaction ends.

    Live events wait for this lock, so a job takes it only as the last step of a transaction.
    """
    locks.wait_for_turns()
    rows = Monitor.objects.select_for_update(no_key=True)
    try:
        monitor.refresh_from_db(from_queryset=rows)
    except Monitor.DoesNotExist:
        raise Refusal("This monitor has just been deleted.") from None
