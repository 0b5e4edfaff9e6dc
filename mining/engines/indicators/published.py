"""A control chart for readers who may see no small or exact count. It is judged on the exact figures."""

from dataclasses import replace

from mining.engines.indicators.control_chart import Point
from mining.engines.indicators.measures import Scale
from mining.engines.indicators.periods import By
from mining.engines.indicators.reading import Reading
from mining.engines.indicators.series import Period
from mining.engines.stats.disclosure import Disclosure


def published(reading: Reading, scale: Scale, disclosure: Disclosure) -> Reading:
    """Leave out the points with a small count and round the others. The sentence loses its figures."""
    phases = [
        replace(
            phase,
            points=[
                _rounded(it, scale, disclosure)
                for it in phase.points
                if not disclosure.is_small(*_counts(it.period, scale))
            ],
        )
        for phase in reading.phases
    ]
    return replace(reading, phases=phases, sentence=reading.gist or reading.sentence)


def agreeing(coarse: Reading, own: Reading, by: By) -> Reading:
    """Give a chart of longer periods the verdict of the indicator's `own`, and name none of its periods."""
    if coarse.trend == own.trend:
        return replace(coarse, on_target=own.on_target)
    verdict = {"steady": "there is no recent sign of change", "unknown": "it is too early to tell"}.get(
        own.trend, f"it is {own.trend} than it was"
    )
    sentence = f"Judged {by} by {by}, {verdict}."
    return replace(coarse, trend=own.trend, sentence=sentence, gist=sentence, on_target=own.on_target)


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _counts(period: Period, scale: Scale) -> list[int]:
    whole, part = period.denominator, round(period.numerator)
    return {"share": [whole, part, whole - part], "count": [whole, part]}.get(scale, [whole])


def _rounded(point: Point, scale: Scale, disclosure: Disclosure) -> Point:
    exact = point.period
    whole = disclosure.bar(exact.denominator) or 0
    part = 0 if scale == "time" else disclosure.bar(round(exact.numerator)) or 0
    value = exact.value if scale == "time" else whole if scale == "volume" else part / whole
    period = Period(exact.first_day, part, round(whole), value, 0, exact.days, (), exact.is_provisional)
    if point.centre is None or point.lower is None or point.upper is None:
        return replace(point, period=period)
    # The width of the limits would tell the exact number of patients.
    stretch, centre = 1 if scale == "volume" else (exact.denominator / whole) ** 0.5, two_digits(point.centre)
    lower, upper = (two_digits(centre + (it - point.centre) * stretch) for it in (point.lower, point.upper))
    is_full = scale == "share" and max(upper, point.upper) >= 1
    return Point(period, centre, max(lower, 0) if point.lower else 0, 1 if is_full else upper, point.signal)
