"""A case's results as trends on one time axis. Places are percentages, from the left and from the top."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, cast

from mining.cases.charts import time_axis_for
from mining.cases.services.cases import ShownEvent
from mining.engines import words
from mining.engines.logs.activities import doses
from mining.engines.logs.activities.settings import ReferenceRange
from mining.engines.logs.measurements import read_measurements, unit_key
from mining.engines.time_units import DAY, HOUR, MINUTE

MAX_DRAWN, MAX_POINTS, MAX_LABELS, MAX_TEXTS = 6, 80, 12, 6
LEFT, RIGHT, TOP, BOTTOM = 4, 96, 32, 88  # The margins leave room for labels.
LETTER_WIDTH = 2  # Roughly, at the narrowest that a trend is drawn.
MIN_EXTENT = 0.4  # As a share of the values, so that a slight change does not look steep.
MAX_TICKS, TICK_GAP = 5, 12
_STEPS = [
    *(MINUTE * it for it in (1, 5, 15, 30)),
    *(HOUR * it for it in (1, 2, 6, 12)),
    *(DAY * it for it in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)),
]


class Result(NamedTuple):
    event: ShownEvent
    value: float
    is_exact: bool  # Unlike "<5".
    label: str  # As recorded, without its unit.


class Point(NamedTuple):
    result: Result
    x: float
    y: float
    is_marked: bool


@dataclass(frozen=True)
class Trend:
    """One activity's numeric results in one unit."""

    name: str
    unit: str
    results: list[Result]
    normal: ReferenceRange | None
    place: Callable[[int], float]
    marked: Collection[int]

    @property
    def is_dose(self) -> bool:
        return doses.is_dose(self.name, self.results[0].event.result)

    @cached_property
    def abnormal(self) -> str:
        """How many are outside the range, as in "2 high, 1 low"."""
        counts = Counter(it.event.abnormal for it in self.results)
        return ", ".join(f"{counts[side]:,} {side}" for side in ("high", "low") if counts[side])

    @property
    def summary(self) -> str:
        if len(self.results) <= 4:
            return ", then ".join(it.label for it in self.results)
        first, lowest, highest, last = (self.results[place].label for place in self._telling)
        return f"first {first}, lowest {lowest}, highest {highest}, last {last}"

    @cached_property
    def points(self) -> list[Point]:
        return [self._point(place) for place in self._drawn()]

    @property
    def labelled(self) -> list[Point]:
        """The points that have room for their values, the most telling first."""
        first, lowest, highest, last = map(self._point, self._telling)
        # Of marked points that are close together, the extreme gets the label.
        marked = [point for point in (highest, lowest, *self.points) if point.is_marked]
        others = self.points if len(self.points) <= MAX_LABELS else []
        labelled: list[Point] = []
        for point in [*marked, highest, first, last, lowest, *others]:
            if not any(_labels_touch(point, other) for other in labelled):
                labelled.append(point)
        return labelled

    @property
    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)

    @property
    def band(self) -> tuple[float, float] | None:
        """The top and the height of the reference range."""
        if not self.normal:
            return None
        top = 0 if self.normal.high is None else self._height(self.normal.high)
        bottom = 100 if self.normal.low is None else self._height(self.normal.low)
        return top, round(bottom - top, 1)

    @cached_property
    def _telling(self) -> tuple[int, int, int, int]:
        """The places of the first, the lowest, the highest and the last."""
        values = [it.value for it in self.results]
        return 0, values.index(min(values)), values.index(max(values)), len(values) - 1

    @cached_property
    def _extent(self) -> tuple[float, float]:
        limits = [self.normal.low, self.normal.high] if self.normal else []
        values = [*(it.value for it in self.results), *(it for it in limits if it is not None)]
        low, high = min(values), max(values)
        margin = max(0, MIN_EXTENT * max(abs(low), abs(high)) - (high - low)) / 2
        return low - margin, high + margin

    def _point(self, place: int) -> Point:
        result = self.results[place]
        x, y = self.place(result.event.elapsed), self._height(result.value)
        return Point(result, x, y, result.event.index in self.marked)

    def _height(self, value: float) -> float:
        low, high = (it / 2 for it in self._extent)  # Halves, whose difference cannot overflow.
        return round(BOTTOM - (BOTTOM - TOP) * ((value / 2 - low) / (high - low) if high > low else 0.5), 1)

    def _drawn(self) -> list[int]:
        """Choose the results to draw. Of very many, each stretch keeps its lowest and its highest."""
        places, value = range(len(self.results)), [it.value for it in self.results].__getitem__
        if len(places) <= MAX_POINTS:
            return list(places)
        size = math.ceil(2 * len(places) / MAX_POINTS)
        extremes = {pick(places[at : at + size], key=value) for at in places[::size] for pick in (min, max)}
        marked = {place for place in places if self.results[place].event.index in self.marked}
        return sorted(extremes | marked | set(self._telling))


class TextResults(NamedTuple):
    """One activity's results that are not numbers."""

    name: str
    runs: list[tuple[ShownEvent, int]]  # The first of each run of one text, and the run's length.
    more: int  # The results after those.


class Trends(NamedTuple):
    """For cases/trends.html."""

    title: str
    drawn: list[Trend]
    others: list[Trend]
    texts: list[TextResults]
    ticks: list[tuple[float, str]]
    axis_title: str
    moments: list[tuple[float, str]]  # One that is close to the one before shares its label.
    has_ranges: bool
    has_tests: bool  # Among those drawn. A dose has no reference range.


def result_trends(
    events: Sequence[ShownEvent],
    ranges: Mapping[str, ReferenceRange],
    first: Collection[str] = (),
    marked: Collection[int] = (),
    moments: Sequence[tuple[int, str]] = (),
) -> Trends | None:
    """Return the results, if there are any.

    The activities in `first` lead, then those with abnormal results, and doses come last.
    `marked` events, by index, stand out. `moments` are elapsed times with their labels.
    """
    if not (measured := [event for event in events if event.result]):
        return None
    numbers, texts = _by_activity(measured)
    spellings = Counter(name for name, _ in numbers)

    def order(item: tuple[tuple[str, str], list[Result]]) -> tuple[bool, ...]:
        (name, _), results = item
        text, is_normal = results[0].event.result, not any(it.event.abnormal for it in results)
        is_dose = doses.is_dose(name, text)
        return name not in first, is_normal, is_dose, is_dose and doses.is_volume(text), len(results) == 1

    series = sorted(numbers.items(), key=order)
    drawn = [result.event for _, results in series[:MAX_DRAWN] for result in results]
    at_moments = {elapsed for elapsed, _ in moments}
    place, ticks, title = _axis([events[0], *drawn, *(it for it in events if it.elapsed in at_moments)])

    def normal(name: str, unit: str) -> ReferenceRange | None:
        """A range with no unit is drawn only where there is no doubt which it is in."""
        it = ranges.get(name)
        return it if it and it.applies_to(unit) and (it.unit or spellings[name] == 1) else None

    trends = [
        Trend(name, unit, results, normal(name, unit), place, marked) for (name, unit), results in series
    ]
    return Trends(
        results_title(measured),
        trends[:MAX_DRAWN],
        trends[MAX_DRAWN:],
        [_text_results(name, texts[name]) for name in sorted(texts, key=lambda name: name not in first)],
        ticks,
        title,
        _placed(moments, place),
        any(name in ranges for name in spellings),
        not all(it.is_dose for it in trends[:MAX_DRAWN]),
    )


def results_title(events: Sequence[ShownEvent]) -> str:
    """Name what these events have in their column of results."""
    measured = {(event.activity, event.result) for event in events if event.result}
    drugs = {name for name, result in measured if doses.is_dose(name, result)}
    if not drugs:
        return "Results"
    # A drug may also have a dose in words, such as "as directed".
    return "Doses" if all(name in drugs for name, _ in measured) else "Results and doses"


def _by_activity(
    measured: Sequence[ShownEvent],
) -> tuple[dict[tuple[str, str], list[Result]], dict[str, list[ShownEvent]]]:
    """Return the numbers by activity and unit, and the texts by activity."""
    read = read_measurements([event.result for event in measured])
    numbers, texts = (
        defaultdict[tuple[str, str], list[Result]](list),
        defaultdict[str, list[ShownEvent]](list),
    )
    spelled: dict[tuple[str, str], str] = {}
    for event, value, is_exact, unit in zip(
        measured, read.value.tolist(), (read.low == read.high).tolist(), read.units, strict=True
    ):
        if math.isnan(value):
            texts[event.activity].append(event)
        else:
            label = "".join(event.result.rsplit(unit, 1)).strip() if unit else event.result
            spelling = spelled.setdefault((event.activity, unit_key(unit)), unit)
            numbers[event.activity, spelling].append(Result(event, value, is_exact, label))
    return numbers, texts


def _text_results(name: str, events: Sequence[ShownEvent]) -> TextResults:
    runs = [list(run) for _, run in groupby(events, lambda event: event.result)]
    return TextResults(
        name, [(run[0], len(run)) for run in runs[:MAX_TEXTS]], sum(map(len, runs[MAX_TEXTS:]))
    )


def _axis(events: Sequence[ShownEvent]) -> tuple[Callable[[int], float], list[tuple[float, str]], str]:
    """Return a function that places an elapsed time, the ticks and the title."""
    scale, axis = time_axis_for(events)
    span, title = max(event.elapsed for event in events), cast(dict[str, str], axis["title"])["text"]

    def place(elapsed: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (scale(elapsed) / scale(span) if span else 0), 1)

    if not events[0].has_time:
        return place, [], title
    in_days = any(event.date_only for event in events)
    steps = [step for step in _STEPS if step >= DAY or not in_days]
    if is_compressed := "tickvals" in axis:
        times = [step for step in steps if step <= span]
    else:
        step = next((step for step in steps if span <= step * MAX_TICKS), span)
        times = list(range(step, span + 1, step))
    ticks = [(place(0), "0")]
    for time in times:
        if place(time) - ticks[-1][0] >= TICK_GAP:
            ticks.append((place(time), words.duration(time)))
    return place, ticks, title if is_compressed else "Time since the first event"


def _placed(moments: Sequence[tuple[int, str]], place: Callable[[int], float]) -> list[tuple[float, str]]:
    placed: list[tuple[float, str]] = []
    for elapsed, label in sorted(moments):
        if (x := place(max(elapsed, 0))) > RIGHT:
            break
        near = next(
            (at for at, (other, its) in enumerate(placed) if its and x - other < 3 * LETTER_WIDTH), None
        )
        if near is not None:
            placed[near] = placed[near][0], f"{placed[near][1]}, {label}"
        placed.append((x, label if near is None else ""))
    return placed


def _labels_touch(one: Point, other: Point) -> bool:
    width = LETTER_WIDTH * (len(one.result.label) + len(other.result.label) + 2) / 2
    return abs(one.x - other.x) < width and abs(one.y - other.y) < 26
