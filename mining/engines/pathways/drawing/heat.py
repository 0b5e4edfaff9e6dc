"""Figures to write on a picture: patients, durations or waiting times."""

import numpy as np

from mining.engines import words
from mining.engines.logs.elapsed_times import since_first
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance import block_usage
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.usage import Figures, Instances, Usage, distinct
from mining.engines.pathways.drawing.diagram import Diagram
from mining.engines.pathways.drawing.svg import STRONG, WARM, DiagramMark, Marks, layout, to_svg
from mining.engines.pathways.model import END, Pathway
from mining.engines.progress import Progress, silent

MEASURES = {
    "patients": "Patients",
    "elapsed": "Time since the start",
    "wait": "Wait before the step",
    "duration": "Duration",
}
_CAPTIONS = {
    "elapsed": ("{}", "since the start"),
    "wait": ("{}", "since the step before"),
    "duration": ("takes {}", ""),
}


def figures_of(pathway: Pathway, log: EventLog, progress: Progress = silent) -> Figures:
    """Align a log of any size with a pathway that can be drawn."""
    if log.event_count <= block_usage.BLOCK_EVENTS:
        return Usage(align(pathway, log, progress))
    return block_usage.BlockUsage(pathway, log, layout(pathway).arrows, progress)


def heat_marks(usage: Figures, diagram: Diagram, measure: str) -> Marks:
    """Return marks that shade the steps by a measure. An arrow's width always shows its patients."""
    steps, everyone = {step: usage.at_step(step) for step in usage.pathway.steps}, usage.log.case_count
    if measure == "patients":
        step_marks = {step: _patients_mark(each, everyone) for step, each in steps.items()}
    else:
        timed = {step: each.times[measure] for step, each in steps.items() if usage.log.has_times}
        medians = {step: each.median for step, each in timed.items() if len(each.values)}
        # Times run from seconds to months, so shades go by rank.
        ranks, (caption, note) = sorted({0, *medians.values()}), _CAPTIONS[measure]
        step_marks = {
            step: DiagramMark(
                caption.format(words.duration(time)), ranks.index(time) / max(len(ranks) - 1, 1), note=note
            )
            for step, time in medians.items()
        }
    instant = {step for step, each in steps.items() if not each.durations.values.any()}
    arrow_marks = {}
    for index, arrow in enumerate(diagram.arrows):
        taken = usage.along(arrow)
        waits, patients, note = taken.waits.values, len(taken.patients), ""
        caption = f"{patients:,}"
        if measure == "wait":
            caption = words.duration(taken.waits.median) if len(waits) else ""
        elif arrow.head == END and len(taken.ending) < patients:
            note = f"{len(taken.ending):,} end here"
        # An arrow between steps that are recorded together must not pass for an order.
        together = {arrow.tail, arrow.head} <= instant and np.count_nonzero(waits) < 0.1 * len(waits)
        if together:
            when = "same day" if taken.waits.in_days else "together"
            caption, note = (when, "") if measure == "wait" else (caption, when)
        arrow_marks[index] = DiagramMark(caption, patients / everyone, dashed=bool(together), note=note)
    return Marks(step_marks, arrow_marks)


def _patients_mark(step: Instances, everyone: int) -> DiagramMark:
    share = len(step.patients) / everyone
    flows = {"join": len(distinct(step.joining)), "leave": len(distinct(step.leaving))}
    note = ", ".join(f"{count:,} {verb}{'s' * (count == 1)}" for verb, count in flows.items() if count)
    return DiagramMark(f"{len(step.patients):,} ({words.percent(share)})", share, note=note)


def picture(pathway: Pathway, log: EventLog, measure: str) -> str:
    """Return an SVG with the log's figures on it, headed by how much of the log it covers."""
    diagram, usage = layout(pathway), figures_of(pathway, log)
    return to_svg(pathway, diagram, heat_marks(usage, diagram, measure), str(usage.coverage))


def route_marks(usage: Usage, diagram: Diagram) -> Marks:
    """Return marks for a log of one case: the steps and arrows that it took in bold, and the rest faint."""
    log, routes = usage.log, usage.routes
    missed = set(routes.node[routes.event < 0].tolist())
    steps, elapsed = {}, since_first(log)
    for step in usage.pathway.steps:
        events = usage.events_at(step)
        if len(events):
            times = f"{len(events)}×, first " if len(events) > 1 else ""
            when = (
                f"{times}at {words.duration(elapsed.at(events[0]))}" if log.has_times else f"{len(events)}×"
            )
            if (routes.node_of_event[events] >= 0).any():
                steps[step] = DiagramMark(when, 0.75)
            else:
                steps[step] = DiagramMark(
                    when, colour=WARM, note="out of order" if step in missed else "extra"
                )
        elif step in missed:
            had_it = usage.pathway.name(step) in map(log.activity.__getitem__, range(log.event_count))
            steps[step] = DiagramMark("at another point" if had_it else "skipped", colour=WARM)
        else:
            steps[step] = DiagramMark(faint=True)
    taken = DiagramMark(heat=0.7, colour=STRONG)
    arrows = (taken if len(usage.along(arrow).cases) else DiagramMark(faint=True) for arrow in diagram.arrows)
    return Marks(steps, dict(enumerate(arrows)))
