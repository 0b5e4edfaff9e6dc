"""One case as an oracle reads it: from the log alone, recording errors included."""

from math import inf, isfinite, log

from mining.engines.logs.event_log import Event, EventLog

SPREAD = 0.3  # The standard deviation of a wait's logarithm.


class Chart:
    def __init__(self, event_log: EventLog, case: int) -> None:
        self.attributes = {name: column[case] for name, column in event_log.case_attributes.items()}
        self.events = event_log.events(case)

    def all(self, activity: str) -> list[Event]:
        return [event for event in self.events if event.activity == activity]

    def has(self, activity: str, since: float = -inf, until: float = inf) -> bool:
        return any(since <= event.start <= until for event in self.all(activity))

    def time(self, activity: str, since: float = -inf) -> float:
        """Return when the activity first happens, or infinity."""
        return min((event.start for event in self.all(activity) if event.start >= since), default=inf)

    def results(self, activity: str) -> list[str]:
        return [event.result for event in self.all(activity)]

    def values(self, activity: str) -> list[float]:
        return [float(result) for result in self.results(activity) if result]


def breach(broken: object) -> float:
    """Score a broken rule like a wait that is four standard deviations too long."""
    return 4 if broken else 0


def lateness(wait: float, median: float) -> float:
    """Return by how many standard deviations a wait is too long. One that never began or ended gives 0."""
    return log(wait / median) / SPREAD if isfinite(wait) and wait > 0 else 0
