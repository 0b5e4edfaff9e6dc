"""Synthetic stays with three signs every 15 minutes, a regular dose and a daily round."""

import random
from collections.abc import Sequence

from mining.engines.logs.event_log import Event
from mining.engines.time_units import DAY, HOUR, MINUTE

EVERY = 15 * MINUTE
SIGNS = ("Pressure", "Pulse", "Rhythm")


def stay(draw: random.Random, hours: int, start: int = 0) -> list[Event]:
    end, pulse, pressure = start + hours * HOUR, draw.gauss(85, 6), draw.gauss(80, 4)
    events = [Event("Admit", start), Event("Leave", end + MINUTE)]
    for time in range(start + EVERY, end + 1, EVERY):
        results = (
            f"{draw.gauss(pressure, 3):.0f}",
            f"{draw.gauss(pulse, 4):.0f}",
            draw.choice(["Sinus", "Paced"]),
        )
        events += [Event(name, time, result=result) for name, result in zip(SIGNS, results, strict=True)]
    events += [Event("Dose", time) for time in range(start + draw.randint(31, 40) * MINUTE, end, 6 * HOUR)]
    return events + [Event("Round", time) for time in range(start + draw.randint(61, 70) * MINUTE, end, DAY)]


def with_results(events: Sequence[Event], activity: str, since: int, results: Sequence[str]) -> list[Event]:
    new = {(activity, since + place * EVERY): result for place, result in enumerate(results)}
    return [it._replace(result=new.get(it[:2], it.result)) for it in events]


def with_gap(events: Sequence[Event], since: int, until: int, signs: Sequence[str] = SIGNS) -> list[Event]:
    return [it for it in events if not (it.activity in signs and since <= it.start < until)]
