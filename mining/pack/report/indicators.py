"""A pack's sections on indicators and their drivers."""

from dataclasses import dataclass, replace

from careweb.errors import Refusal
from mining.engines import words
from mining.engines.indicators.periods import By
from mining.engines.indicators.series import Period, series_of
from mining.indicators.charts.control import control_chart, marks_of
from mining.indicators.results import Figures, undated_period
from mining.indicators.services.delays import delays_of
from mining.indicators.services.drivers import Analysis
from mining.indicators.services.indicators import indicators_of
from mining.indicators.services.measuring import definition_of
from mining.indicators.services.readings import Change, Shown
from mining.models.indicators import SavedIndicator
from mining.pack.services.packs import Pack
from mining.pack.services.periods import Span
from mining.studies.sections import Section
from mining.web.charts import Chart

CHART_HEIGHT = 240
MIN_ROUNDING_STEPS = 10  # In a period's patients. With fewer, rounding can move a share by over 5 points.


@dataclass(frozen=True, eq=False)
class Printed(Shown):
    """An indicator as it stood at the end of a pack's period, with points of a given length."""

    length: By = "quarter"

    @property
    def by(self) -> By:
        return self.length

    @property
    def changes(self) -> list[Change]:
        """Each on its own day, unless the chart is too coarse to tell it. A note could name a patient."""
        if self.by == undated_period(self.definition):
            return super().changes
        return [Change(day, "") for day in sorted(self.definition.changes)]


def indicator_sections(pack: Pack) -> list[Section]:
    """Return a table of all indicators, and then a section for each."""
    every = indicators_of(pack.member, pack.log)
    allowed = [it for it in every if pack.visibility.allows(definition_of(it).reveals)]
    rows, sections, notes = [], [], []
    for indicator in allowed:
        try:
            shown = _printed(pack, indicator)
        except Refusal as refusal:
            notes.append(f"{words.quoted(indicator.name)} is paused. {refusal}")
            continue
        figures = [_figure(shown, it) for it in (pack.span, pack.span.moved(-1))]
        rows.append([indicator.name, *figures, shown.reading.sentence])
        sections.append(_section(pack, shown, figures[0]))
    if left_out := len(every) - len(allowed):
        notes.append(f"Left out for asking about unshared data: {words.counted(left_out, 'indicator')}.")
    unshared = set(pack.log.version.vocabulary.attributes).difference(pack.log.shared_attributes)
    if unshared and sections:
        untried = words.counted(len(unshared), "unshared attribute")
        notes.append(f"The search for drivers left out {untried}. An admin can share them.")
    if not every:
        notes.append("This log has no indicator yet. Add some under Indicators.")
    header = ["Indicator", str(pack.span), str(pack.span.moved(-1)), "What its chart shows"]
    return [Section("Indicators", notes, header=header, rows=rows), *sections]


def _printed(pack: Pack, indicator: SavedIndicator) -> Printed:
    definition = definition_of(indicator)
    evaluation, end = pack.patients.of_version(definition), pack.span.days.stop
    own = definition.by if pack.visibility.dates else undated_period(definition)
    series: dict[By, list[Period]] = {
        by: [it for it in series_of(evaluation, definition.measure.scale, by) if it.first_day < end]
        for by in {definition.by, undated_period(definition), pack.span.by}
    }
    return Printed(indicator, definition, Figures(series=series), pack.disclosure, length=own)


def _charts(pack: Pack, shown: Printed) -> list[Chart]:
    """Draw longer periods where small counts would hide most of the points, or rounding would move them."""
    periods = shown.figures.series[shown.by]
    are_few = sum(it.denominator < MIN_ROUNDING_STEPS * pack.disclosure.limit for it in periods)
    is_rounded = shown.definition.measure.scale != "time" and 2 * are_few > len(periods)
    if is_rounded or 2 * len(shown.reading.points) < len(periods):
        shown = replace(shown, length=undated_period(shown.definition))
    if not shown.reading.points:
        return []
    return [replace(control_chart(shown, marks_of(pack.member, shown)), height=CHART_HEIGHT)]


def _figure(shown: Printed, span: Span) -> str:
    found = next((it for it in shown.figures.series[span.by] if it.first_day == span.first_day), None)
    if not found:
        return "No patients"
    return replace(shown, length=span.by).figure_of(found) + ", provisional" * found.is_provisional


def _section(pack: Pack, shown: Printed, figure: str) -> Section:
    facts = [
        ("Measure", shown.description),
        ("Among", "; ".join(shown.population)),
        ("Leaving out", "; ".join(shown.exclusions)),
        ("Target", shown.target),
        (str(pack.span), figure),
    ]
    rows: list[list[str]] = []
    if shown.definition.measure.scale != "volume":
        year = pack.span.year_to_its_end
        analysis = Analysis(shown.indicator, pack.patients, pack.visibility, pack.disclosure, year)
        rows = [["Misses", f"{analysis.meaning} {analysis.sentence}"]]
        rows += [[it.title, it.sentence] for it in analysis.drivers]
        if delays := delays_of(analysis):
            rows.append(["Delay", delays.sentence])
    when = f"the year to the end of {pack.span}" if pack.span.by == "quarter" else pack.span
    return Section(
        shown.indicator.name,
        [f"{shown.reading.sentence} {shown.reading.on_target}"],
        facts=[it for it in facts if it[1]],
        charts=_charts(pack, shown),
        header=["Drivers", f"In {when}"],
        rows=rows,
        has_room_for_comments=True,
    )
