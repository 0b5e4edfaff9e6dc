from functools import cache
from zoneinfo import available_timezones


@cache
def names() -> list[str]:
    """Return the time zones that a hospital may have."""
    return sorted(available_timezones() - {"localtime", "Factory"})
