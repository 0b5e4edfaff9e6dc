"""Figures to write on a picture: patients, durations or waiting times."""

from collections.abc import Mapping

import numpy as np

from mining.engines import words
from mining.engines.logs.elapsed_times import since_first
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.deviations import deviations
from mining.engines.pathways.conformance.usage import Instances, Usage
from mining.engines.pathways.drawing.diagram import Diagram
from mining.engines.pathways.drawing.svg import STRONG, WARM, DiagramMark, Marks, layout, to_svg
from mining.engines.pathways.model import Pathway

MEASURES = {"patients": "Patients", "duration": "Duration", "wait": "Waiting time"}


def heat_marks(usage: Usage, diagram: Diagram, measure: str) -> Marks:
    """Return marks that shade the steps by a measure. An arrow's width always shows its patients."""
    steps = {step: usage.at_step(step) for step in usage.pathway.steps}
    arrows = {
        index: usage.along(arrow.transitions, arrow.tail, arrow.head)
        for index, arrow in enumerate(diagram.arrows)
    }
    everyone = usage.log.case_count
    shares = {index: len(each.patients) / everyone for index, each in arrows.items()}
    counts = {index: f"{len(each.patients):,}" for index, each in arrows.items()}
    if measure == "patients":
        patients = {step: len(each.patients) for step, each in steps.items()}
        step_marks = {
            step: DiagramMark(f"{n:,} ({words.percent(n / everyone)})", n / everyone)
            for step, n in patients.items()
        }
    else:
        medians = _medians(steps, measure) if usage.log.has_times else {}
        # Times run from seconds to months, so shades go by rank.
        ranks = sorted({0, *medians.values()})
        verb = "takes" if measure == "duration" else "waits"
        step_marks = {
            step: DiagramMark(f"{verb} {words.duration(time)}", ranks.index(time) / max(len(ranks) - 1, 1))
            for step, time in medians.items()
        }
    if measure == "wait":
        counts = {index: words.duration(time) for index, time in _medians(arrows, measure).items()}
    instant = {step for step, each in steps.items() if not each.durations.any()}
    arrow_marks = {}
    for index, arrow in enumerate(diagram.arrows):
        waits = arrows[index].waits
        # An arrow between steps that are recorded together must not pass for an order.
        together = {arrow.tail, arrow.head} <= instant and np.count_nonzero(waits) < 0.1 * len(waits)
        tied = "same day" if arrows[index].waits_in_days else "together"
        caption = tied if together else counts.get(index, "")
        arrow_marks[index] = DiagramMark(caption, shares[index], dashed=bool(together))
    return Marks(step_marks, arrow_marks)


def _medians(instances: Mapping[int, Instances], measure: str) -> dict[int, float]:
    times = {key: each.durations if measure == "duration" else each.waits for key, each in instances.items()}
    medians = {key: float(np.median(each)) for key, each in times.items() if len(each)}
    return {
        key: words.WholeDays(median) if getattr(instances[key], f"{measure}s_in_days") else median
        for key, median in medians.items()
    }


def picture(pathway: Pathway, log: EventLog, measure: str) -> str:
    """Return an SVG with the log's figures on it, headed by how much of the log it covers."""
    diagram, usage = layout(pathway), Usage(align(pathway, log))
    return to_svg(pathway, diagram, heat_marks(usage, diagram, measure), str(usage.coverage))


def route_marks(usage: Usage, diagram: Diagram) -> Marks:
    """Return marks for a log of one case: the steps and arrows that it took in bold, and the rest faint."""
    alignments, log = usage.alignments, usage.log
    missed = {each.step: each.deviation.kind for each in deviations(alignments).get(0, [])}
    steps, elapsed = {}, since_first(log)
    for step in usage.pathway.steps:
        events = usage.events_at(step)
        if len(events):
            times = f"{len(events)}×, first " if len(events) > 1 else ""
            when = f"{times}at {words.duration(elapsed.at(events[0]))}"
            steps[step] = DiagramMark(when if log.has_times else f"{len(events)}×", 0.75)
        else:
            said = "out of order" if missed.get(step) == "moved" else "skipped"
            steps[step] = DiagramMark(said, colour=WARM) if step in missed else DiagramMark(faint=True)
    fired = {index for move in alignments.move for index in alignments.moves[move].fired}
    taken = {index: not fired.isdisjoint(arrow.transitions) for index, arrow in enumerate(diagram.arrows)}
    return Marks(
        steps,
        {
            index: DiagramMark(heat=0.7, colour=STRONG) if used else DiagramMark(faint=True)
            for index, used in taken.items()
        },
    )
