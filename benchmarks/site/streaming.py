"""Streams events to a monitor on a real site, through its API."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from statistics import median
from typing import Any

from benchmarks import shapes
from benchmarks.harness import report
from benchmarks.site.deployment import deployed, until
from benchmarks.site.visitor import HOME, Visitor
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.writing import log_table
from mining.engines.time_units import DAY, SECOND

BATCH = 1_000
EVENTS_SO_FAR = 8  # Of each open case.


class RecordSystem:
    def __init__(self, person: Visitor, dataset: int, run: int) -> None:
        self.person = person
        page = person.get(person.post(f"{HOME}/tokens/", {"name": "Records", "role": "admin", "days": 1}))
        self.token = re.findall(r'id="secret" value="(.+?)"', page.text)[0]
        self.monitor = (
            f"monitors/{self.call('POST', 'monitors', {'name': 'Ward', 'log': dataset, 'run': run})['id']}"
        )
        until(lambda: "<progress" not in person.get(f"{HOME}/{self.monitor}/setup/").text, "the replay")
        self.call("POST", f"{self.monitor}/switch", {"on": True})

    def call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"}
        response = self.person.request(method, f"/api/{path}/", json=body, headers=headers)
        return response.content and response.json()

    def send(self, events: Sequence[tuple[int, Event]]) -> tuple[float, Any]:
        """Send events. Return the seconds that it took, and the answer with its alerts."""
        body = [
            {
                "case": f"live-{case}",
                "activity": it.activity,
                "start": _iso(it.start),
                "result": it.result,
                "resource": it.resource,
            }
            for case, it in events
        ]
        began = time.perf_counter()
        receipt = self.call("POST", f"{self.monitor}/events", body)
        return time.perf_counter() - began, receipt


@contextmanager
def monitored(log: EventLog, rank_by: str = "priority") -> Iterator[RecordSystem]:
    """Start a site with a monitor that has learnt from the log."""
    with deployed() as site:
        person = Visitor(site.url)
        person.create_first_account(site.start(["quick", "studies"]).split()[-1])
        dataset = person.import_log("Past cases", log_table(log).write_csv().encode())
        person.results_of(run := person.start_study(dataset, compare="never", rank_by=rank_by))
        yield RecordSystem(person, dataset, run)


def long_stay(samples: int) -> None:
    """Follow 30 days of intensive care, and time single events after the first day and at the end."""
    stay = shapes.intensive_care(1, seed=1, lengths=(43_800, 43_800), resuscitated=1).events(0)[:-1]
    shift = _now() - DAY - stay[-1].start
    events = [(0, event._replace(start=event.start + shift)) for event in stay]
    with monitored(shapes.intensive_care(300_000)) as system:
        delays, sent, titles = [], 0, list[str]()
        for day, reached in (1, len(events) // 30), (30, len(events) - samples):
            batches = [
                system.send(events[at : min(at + BATCH, reached)]) for at in range(sent, reached, BATCH)
            ]
            report(
                f"A long stay up to day {day}, events a second in batches",
                (reached - sent) / sum(it for it, _ in batches),
            )
            singles, sent = (
                [system.send([it]) for it in events[reached : reached + samples]],
                reached + samples,
            )
            delays.append(median(seconds for seconds, _ in singles))
            report(f"  median time for one event, after {reached:,} events", 1000 * delays[-1], "ms")
            # The stay is sent after the fact, so the monitor rightly finds it silent between batches.
            alerts = (alert for _, receipt in batches + singles for alert in receipt["alerts"])
            titles += [it["title"] for it in alerts if it["kind"] != "silence" and "Gap" not in it["title"]]
        report("  on day 30 over that on day 1", delays[1] / delays[0], "x", at_most=1.5)
        found = sum(shapes.RESUSCITATION in title for title in titles)
        report("  alerts on its one dose of a resuscitation drug", found, at_least=1)
        report("  other alerts on its care", len(titles) - found, at_most=1)


def measure(log: EventLog, sizes: Sequence[int], samples: int) -> None:
    with monitored(log, "score") as system:  # By score, a step that nobody has had is sure to alert.
        person, delays, odd_ones = system.person, [], count()
        for before, size in zip([0, *sizes], sizes, strict=False):
            events = [(case, event) for case in range(before, size) for event in _so_far(log, case)]
            system.send(events[:1])  # The first event loads the detector.
            seconds = sum(system.send(events[at : at + BATCH])[0] for at in range(0, len(events), BATCH))
            report(f"Events a second in batches, up to {size:,} open cases", len(events) / seconds)
            answers = []
            for number in range(samples):
                odd = Event(f"Unheard-of step {next(odd_ones)}", _now())
                answers.append(system.send([(size - 1 - number % sizes[0], odd)]))
            delays.append(median(seconds for seconds, receipt in answers if receipt["alerts"]))
            report(
                f"Events a second one by one, with {size:,} open cases",
                samples / sum(it for it, _ in answers),
            )
            report(f"Median delay from event to alert, with {size:,} open cases", 1000 * delays[-1], "ms")
            board = median(person.get(f"{HOME}/{system.monitor}/").elapsed.total_seconds() for _ in range(9))
            report(f"The ward board, with {size:,} open cases", 1000 * board, "ms")
        report(
            f"Delay with {sizes[-1]:,} open cases over that with {sizes[0]:,}",
            delays[-1] / delays[0],
            "x",
            at_most=2,
        )


def _so_far(log: EventLog, case: int) -> list[Event]:
    """Return the beginning of a past case, moved so that it has only just happened."""
    events = log.events(case % log.case_count)[:EVENTS_SO_FAR]
    shift = _now() - events[-1].start
    return [event._replace(start=event.start + shift) for event in events]


def _now() -> int:
    return int(time.time()) * SECOND


def _iso(microseconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(microseconds // SECOND))
