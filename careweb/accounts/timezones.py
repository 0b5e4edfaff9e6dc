from functools import cache
from zoneinfo import available_timezones


@cache
def names() -> list[str]:
    """The time zones that a hospital may have, for the pages and the API alike."""
    return sorted(available_timezones() - {"localtime", "Factory"})
