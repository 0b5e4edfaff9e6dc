"""A log with the truth about each of its cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog, TextColumn


@dataclass(frozen=True)
class LabelledLog:
    log: EventLog
    fault: NDArray[np.str_]  # Each case's kind of care fault, or "".
    untidy: NDArray[np.str_]  # Each case's kind of recording error, or "". A case can have both.


def variants(log: EventLog) -> TextColumn:
    """Number the distinct sequences of activities, as some tools do in their exports."""
    traces = (codes.tobytes() for codes in np.split(log.activity.codes, log.offsets[1:-1]))
    numbers: dict[bytes, int] = {}
    return TextColumn.of([str(numbers.setdefault(trace, len(numbers) + 1)) for trace in traces])
