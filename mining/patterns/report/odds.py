"""Odds ratios as a report may give them: true of all counts that round alike."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from itertools import product
from textwrap import shorten, wrap
from typing import NamedTuple

import numpy as np

from mining.engines.stats.disclosure import HIDDEN, Disclosure, span
from mining.engines.stats.paired import paired_evidence
from mining.engines.stats.unpaired import unpaired_evidence
from mining.patterns.charts.patterns import odds_layout
from mining.web.charts import BLUE, GREY, Chart

NO_ESTIMATE = "–"
_TICKS = [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10, 25, 100, 1000, 10_000]


class OddsRange(NamedTuple):
    """The lowest and highest odds ratio, and limits that hold every 95% interval."""

    low: float
    high: float
    ci_low: float
    ci_high: float

    @classmethod
    def as_written(cls, ratio: str, interval: str) -> "OddsRange | None":
        """Read back a published estimate, so that a chart of it tells no more than its text."""
        if not interval[0].isdigit() or ratio == NO_ESTIMATE:
            return None
        ratios, limits = (text.replace(",", "").replace("∞", "inf").split("–") for text in (ratio, interval))
        return cls(*map(float, (ratios[0], ratios[-1], limits[0], limits[-1])))

    @property
    def texts(self) -> tuple[str, str]:
        """The ratio, and its interval rounded outwards."""
        interval = span(_written(self.ci_low, ROUND_FLOOR), _written(self.ci_high, ROUND_CEILING))
        return span(_written(self.low), _written(self.high)), interval


def odds_range(
    counts: Sequence[int], sides: Sequence[int] | None, disclosure: Disclosure
) -> OddsRange | None:
    """Bound the odds ratio of two discordant counts or, with `sides`, of counts in groups of those sizes.

    None if a count is small, or if all of a group could have the pattern.
    """
    if disclosure.is_small(*counts):
        return None
    # The ratio and its limits only rise or fall with each count, so their extremes are at the bounds.
    first, second = np.array(list(product(*map(disclosure.bounds, counts)))).T
    if sides is None:
        found = [paired_evidence(first, second)]
    else:
        groups, rests = map(disclosure.bounds, sides)
        if first.max() >= groups[0] or second.max() >= rests[0]:
            return None
        found = [unpaired_evidence(first, second, *sizes) for sizes in product(groups, rests)]
    ratio, low, high, _ = np.concatenate(found, axis=1).tolist()
    return OddsRange(min(ratio), max(ratio), min(low), max(high))


def published_estimate(
    counts: Sequence[int], estimate: Sequence[float], disclosure: Disclosure, *, has_controls: bool
) -> tuple[str, str]:
    """Write the odds ratio and 95% interval of a study of claims, given its two discordant counts.

    One that is set against controls is given as it is: their counts are not published, so it tells none.
    """
    (case_only, control_only), (ratio, low, high) = counts, estimate
    if math.isnan(low):
        return NO_ESTIMATE, NO_ESTIMATE
    if disclosure.is_small(case_only) or (disclosure.is_small(control_only) and not case_only):
        return HIDDEN, HIDDEN
    if disclosure.is_small(control_only):  # The least that it can be, whichever small count that is.
        least = round(
            ratio * control_only / case_only * disclosure.bounds(case_only)[0] / disclosure.limit, 9
        )
        return f"{_written(least, ROUND_FLOOR)} or more" if math.isfinite(least) else "∞", HIDDEN
    is_crude = not has_controls or math.isclose(ratio * control_only, case_only)
    if is_crude and (odds := odds_range(counts, None, disclosure)):
        return odds._replace(ci_low=min(odds.ci_low, low), ci_high=max(odds.ci_high, high)).texts
    return _written(ratio) if not math.isnan(ratio) else NO_ESTIMATE, span(_written(low), _written(high))


def matched_estimate(figures: Mapping[str, float], crude: OddsRange | None) -> tuple[str, str]:
    """Write a log's odds ratio within matched sets. They are not published, so it tells no count."""
    ratio, low, high = (figures[f"adjusted_{name}"] for name in ("odds_ratio", "ci_low", "ci_high"))
    if not crude:
        return HIDDEN, HIDDEN
    if any(map(math.isnan, (ratio, low, high))):
        return NO_ESTIMATE, NO_ESTIMATE
    if math.isclose(ratio, figures["odds_ratio"]):
        return crude.texts
    return _written(ratio), span(_written(low), _written(high))


def odds_chart(ranges: Mapping[str, OddsRange]) -> Chart:
    """Draw a row for each named pattern. What is infinite is drawn at the edge."""
    texts = [it.texts for it in ranges.values()]
    limits = np.array(list(ranges.values()))
    edge = 1.5 * limits[np.isfinite(limits)].max(initial=1)
    drawn = limits.clip(max=edge).tolist()

    def bars(name: str, ends: slice, style: Mapping[str, object]) -> dict[str, object]:
        return {
            "type": "scatter",
            "name": name,
            "x": [x for row in drawn for x in (*row[ends], None)],  # A None ends each row's line.
            "y": [y for row in range(len(ranges)) for y in (row, row, None)],
            "text": [
                f"{ratio} (95% interval within {interval})" for ratio, interval in texts for _ in range(3)
            ],
            "hoverinfo": "text",
            **style,
        }

    thin = {"mode": "lines", "line": {"color": GREY, "width": 1.5}}
    thick = {
        "mode": "lines+markers",
        "line": {"color": BLUE, "width": 8},
        "marker": {"symbol": "square", "size": 8},
    }
    labels = ["\n".join(wrap(shorten(name, 120, placeholder="…"), 62)) for name in ranges]
    ratios, intervals = zip(*texts, strict=True)
    return Chart(
        title="Odds ratios of the strongest patterns",
        caption="The odds ratio lies in the thick bar, and its 95% interval within the thin line."
        + " An interval that reaches the right edge continues beyond it." * bool(np.isinf(limits).any()),
        traces=[bars("95% interval", slice(2, 4), thin), bars("Odds ratio", slice(0, 2), thick)],
        table={"pattern": list(ranges), "odds ratio": ratios, "95% interval lies within": intervals},
        layout=odds_layout(labels, tickvals=_TICKS),
        height=90 + 34 * len(ranges),
    )


def _written(ratio: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Write a number to two significant figures, or from 100 as a whole number."""
    if math.isinf(ratio):
        return "∞"
    context = Context(prec=max(2, len(str(int(ratio)))), rounding=rounding)
    return f"{context.create_decimal(repr(float(ratio))):,f}"
