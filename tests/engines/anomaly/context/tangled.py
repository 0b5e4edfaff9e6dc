"""A log with every awkward shape."""

import random

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import HOUR, MINUTE


def tangled_log(seed):
    """Loops, ties, rare activities, words and negative numbers among the results."""
    draw = random.Random(seed)

    def case():
        time, step = 0, 0
        for _ in range(draw.randint(1, 12)):
            step = (step + 1) % 9 if draw.random() < 0.9 else draw.randrange(14)
            time += (
                0 if draw.random() < (0.9 if step % 3 == 2 else 0.05) else int(HOUR * draw.paretovariate(1))
            )
            result = draw.choices(["", "fine", "odd", f"{draw.gauss(0, 3) ** 3:.1f}"], [20, 30, 1, 30])[0]
            end = time + int(MINUTE * draw.paretovariate(1)) if step == 3 else None
            yield Event(f"step {step}", time, end, result, draw.choices(["", "x", "y"], [5, 99, 1])[0])

    return EventLog.of({str(number): case() for number in range(150)})
