"""Patients' timelines as strips of marks, a table row each. Places are per cent of the strip's width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log1p
from typing import NamedTuple

from mining.engines import words
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.models.datasets import Version
from mining.patterns import formatting
from mining.patterns.results.runs import Pattern, PatternTiming
from mining.patterns.services.timelines import PatientTimeline, TimelineEvent

_LOG_TICKS = [10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 180 * DAY, 730 * DAY]
_MAX_IN_A_TIP = 6
_MATCH_PIXELS = 18
_ITEM_STEP, _OTHER_STEP = 3, 0.5  # Marks closer than this share a place.


class Dot(NamedTuple):
    left: str  # In CSS.
    kind: str  # "match", "item" for the pattern's items outside the match, or "other".
    text: str
    tip: str


class Band(NamedTuple):
    name: str
    left: float
    width: float


@dataclass(frozen=True)
class Strips:
    """Patients' timelines, laid out on one axis."""

    ticks: list[tuple[float, str]]
    bands: list[Band]
    rows: list[tuple[PatientTimeline, list[Dot]]]


def timeline_strips(
    timelines: Sequence[PatientTimeline],
    pattern: Pattern,
    timing: PatternTiming,
    compares: bool,
    version: Version,
) -> Strips:
    bands = []
    if timing.window:
        window, offset = (
            timing.window * timing.tick,
            timing.control_offset * timing.tick * compares,
        )
        lag = timing.lag * timing.tick
        reach = lag + window + offset

        def place(time: int) -> float:
            return 100 * (time + reach) / reach

        ticks = [-reach, -window - lag, 0]
        ticks += [-offset - lag] * (offset - window > reach / 12) + [-lag] * (lag > reach / 12)
        bands = [Band("Control window", 0, 100 * window / reach)] * compares
        bands.append(Band("Case window", place(-window - lag), 100 * window / reach))
    else:
        last = max((mark.time for timeline in timelines for mark in timeline.marks), default=0) or MINUTE
        scale = max(MINUTE, last / 30_000)

        def place(time: int) -> float:
            """Place a time on the axis.

            Later time is compressed, or a busy first hour would be one dot beside a late return.
            """
            return 100 * log1p(max(time, 0) / scale) / log1p(max(last, MINUTE) / scale)

        ticks = [0, *(tick for tick in _LOG_TICKS if scale <= tick <= last)]
        ticks = [tick for tick in ticks if not (version.has_dates_alone and 0 < tick < DAY)]
    labels = [(place(tick), _when(tick)) for tick in sorted(set(ticks)) if version.has_times]
    return Strips(
        labels,
        bands,
        [(timeline, _dots(timeline.marks, pattern, place, version.has_times)) for timeline in timelines],
    )


def _dots(
    marks: Sequence[TimelineEvent], pattern: Pattern, place: Callable[[int], float], has_times: bool
) -> list[Dot]:
    """Place a timeline's marks. Marks too close to tell apart become one."""
    together: dict[tuple[str, float, int], list[TimelineEvent]] = {}
    for mark in marks:
        kind = "match" if mark.place else "item" if mark.item in pattern.items else "other"
        number = mark.place or (pattern.items.index(mark.item) + 1 if kind == "item" else 0)
        step = _ITEM_STEP if kind == "item" else _OTHER_STEP
        together.setdefault((kind, round(place(mark.time) / step) * step, number), []).append(mark)
    dots, matched = [], []
    for (kind, left, number), same in together.items():
        css = f"{min(left, 100):g}%"
        if kind == "match":  # Each number stays readable, however close in time and narrow the page.
            matched.append(css)
            bounds = (f"{at} + {back * _MATCH_PIXELS}px" for back, at in enumerate(reversed(matched)))
            css = f"max({', '.join(bounds)})"
        tips = [
            f"{_when(mark.time)}: " * has_times + formatting.in_words([mark.item])
            for mark in same[:_MAX_IN_A_TIP]
        ]
        dots.append(Dot(css, kind, str(number or ""), "\n".join(tips) + "\n…" * (len(same) > _MAX_IN_A_TIP)))
    return dots


def _when(time: int) -> str:
    return ("−" if time < 0 else "") + words.duration(time) if time else "0"
