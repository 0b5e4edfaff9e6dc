"""Reports of pathway and conformance studies.

Counts on a pathway add up along its arrows, so arrows carry none.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mining.engines.pathways.conformance.usage import NO_STEPS
from mining.engines.pathways.drawing.svg import DiagramMark, Marks
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.studies import Run
from mining.pathways.charts import drawing, quantiles_in_words
from mining.pathways.report.timing import timing_sections
from mining.pathways.results.maps import Map
from mining.pathways.results.runs import ConformanceResults, PathwayResults
from mining.studies.sections import Section, commonest

MAX_DEVIATIONS = 25
_TIMES = {
    "elapsed": "Median time since the start",
    "waits": "Median wait since the step before",
    "durations": "Median duration",
}


def pathway_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    """Report the most detailed view that shows no route of few patients, up to the opening one."""
    results = PathwayResults(run)
    for level in reversed(results.summary.levels):
        shown = results.map(level.detail)
        counts = [part["patients"] for part in shown.parts.values()]
        if level.detail <= results.summary.opening and not disclosure.is_small(*counts):
            patients, everyone, events, all_events, exact, background = level.coverage
            follow, covered = (
                ("" if exact else "At least ") + disclosure.part_of_whole(*pair)
                for pair in ((patients, everyone), (events, all_events))
            )
            facts = [
                ("Patients who follow it exactly", follow),
                (f"{run.events_in_words.capitalize()} that it covers", covered),
            ]
            if not all_events:
                return [Section("Pathway", [NO_STEPS])]
            if background:
                facts.append(
                    ("Other events, of background care in no usual order", disclosure.count(background))
                )
            return [
                Section("Pathway", ["Inferred from the log with PALIA."], facts),
                _picture(shown, disclosure),
                *timing_sections(run, disclosure),
            ]
    return [Section("Pathway", ["Even the simplest view has routes of too few patients to be shown."])]


def conformance_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    results = ConformanceResults(run)
    summary, everyone = results.summary, run.version.case_count
    facts = [("Patients who followed the pathway", disclosure.part_of_whole(summary.fit, everyone))]
    if summary.in_care:
        facts.append(("Probably still in care, and judged so far", disclosure.count(summary.in_care)))
    for it in summary.limits:
        facts += [
            (f"Late or never: {it.text}", disclosure.part_of_whole(it.missed, it.due)),
            (f"Late, of those who had both steps: {it.text}", disclosure.part_of_whole(it.late, it.patients)),
        ]
    common = commonest({row.text: row.patients for row in summary.deviations}, disclosure)
    capped = [
        "Some patients could be matched in too many ways to try them all, so they may have fewer deviations."
    ]
    return [
        Section("Conformance", capped if summary.capped else [], facts),
        Section(
            "Commonest deviations",
            [] if common else ["None is common enough to be shown."],
            header=["Deviation", "Patients"],
            rows=[
                [text, disclosure.part_of_whole(count, everyone)] for text, count in common[:MAX_DEVIATIONS]
            ],
        ),
        *(_picture(results.map(level.detail), disclosure) for level in summary.levels),
    ]


def _picture(shown: Map, disclosure: Disclosure) -> Section:
    marks, rows = {}, []
    times = _TIMES if shown.run.version.has_times else {}
    for step in shown.pathway.steps:
        part = shown.parts[f"step-{step}"]
        marks[step] = DiagramMark(disclosure.count(part["patients"]))
        medians = [_median(part, name, disclosure) for name in times]
        rows.append([part["title"], marks[step].caption, *medians])
    return Section(
        "Steps",
        ["Patients who had each step, rounded. Times are of the first that they had."],
        # Background care may name what only a few patients had.
        drawing=drawing(replace(shown.pathway, background=()), shown.diagram, Marks(marks)),
        header=["Step", "Patients", *times.values()],
        rows=rows,
    )


def _median(part: Mapping[str, Any], times: str, disclosure: Disclosure) -> str:
    """Write a median time. It is hidden if few patients have the step, or few of its times are known."""
    if disclosure.is_small(part["patients"], sum(part[times]["bins"]) if times in part else 0):
        return HIDDEN
    return quantiles_in_words(part[times])[1] if times in part else ""
