"""Reports of pathway and conformance studies.

Counts on a pathway add up along its arrows, so one could be worked out from its neighbours. They are
therefore rounded as well as hidden when small, and arrows carry none.
"""

from mining.charts.pathways import drawing
from mining.engines import words
from mining.engines.pathways.svg import Mark, Marks
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.studies import Run
from mining.reports.sections import Reporter, Section
from mining.services.pathways.maps import Map

MOST_DEVIATIONS = 25


def _pathway(run: Run, disclosure: Disclosure) -> list[Section]:
    """The most detailed view, up to the one that the page opens with, that shows no route of few patients."""
    for level in reversed(run.results["levels"]):
        shown = Map(run, level["detail"])
        fewest = min(part["patients"] for part in shown.parts.values() if part["patients"])
        if level["detail"] <= run.results["opening"] and not disclosure.is_small(fewest):
            patients, everyone, events, all_events, exact = level["coverage"]
            follow = ("" if exact else "At least: ") + _about(patients, everyone, disclosure)
            covered = (
                HIDDEN
                if disclosure.hides(patients, everyone)
                else f"about {round(20 * events / all_events) * 5}%"
            )
            facts = [("Patients who follow it exactly", follow), ("Events that it covers", covered)]
            return [
                Section("Pathway", ["Inferred from the log with PALIA."], facts),
                _picture(shown, disclosure),
            ]
    return [Section("Pathway", ["Even the simplest view has routes of too few patients to be shown."])]


def _conformance(run: Run, disclosure: Disclosure) -> list[Section]:
    summary, everyone = run.results, run.version.case_count
    facts = [("Patients who followed the pathway", _about(summary["fit"], everyone, disclosure))]
    facts += [
        (f"Missed: {x['text']}", _about(x["late"], x["patients"], disclosure)) for x in summary["limits"]
    ]
    common = [row for row in summary["deviations"] if not disclosure.is_small(row["patients"])][
        :MOST_DEVIATIONS
    ]
    capped = ["For some patients the search reached its cap, so deviations may be overcounted."]
    return [
        Section("Conformance", capped if summary["capped"] else [], facts),
        Section(
            "Commonest deviations",
            [] if common else ["None is common enough to be shown."],
            header=["Deviation", "Patients"],
            rows=[[row["text"], _about(row["patients"], everyone, disclosure)] for row in common],
        ),
        *(_picture(Map(run, level["detail"]), disclosure) for level in summary["levels"]),
    ]


def _picture(shown: Map, disclosure: Disclosure) -> Section:
    everyone, marks, rows = shown.run.version.case_count, {}, []
    for step in shown.pathway.steps:
        part = shown.parts[f"step-{step}"]
        marks[step] = Mark(_about(part["patients"], everyone, disclosure).partition(" of ")[0])
        medians = [
            words.duration(part[name]["quantiles"][1]) if name in part else ""
            for name in ("waits", "durations")
        ]
        rows.append(
            [
                part["title"],
                marks[step].caption,
                *([HIDDEN] * 2 if marks[step].caption == HIDDEN else medians),
            ]
        )
    return Section(
        "Steps",
        [f"Patients at each step, to the nearest {2 * disclosure.limit}."],
        drawing=drawing(shown.pathway, shown.diagram, Marks(marks)),
        header=["Step", "Patients", "Median wait", "Median duration"],
        rows=rows,
    )


def _about(part: int, whole: int, disclosure: Disclosure) -> str:
    """Rounded so coarsely that a difference of two such figures says nothing of a small count."""
    if disclosure.is_small(part, whole):
        return HIDDEN
    unit = 2 * disclosure.limit
    part, whole = (round(count / unit) * unit for count in (part, whole))
    return f"about {part:,} of {whole:,}" if part else "none"


REPORTERS: dict[str, Reporter] = {"pathway": _pathway, "conformance": _conformance}
