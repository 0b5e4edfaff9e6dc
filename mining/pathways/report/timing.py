"""The sections of a report on milestones, and on where time goes."""

from collections.abc import Sequence

from mining.engines import words
from mining.engines.pathways.timing.waits import Wait
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.pathways.services.timing import Timing
from mining.studies.sections import Section

MAX_WAITS = 10


def timing_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    """Report medians and whole percentages, since exact totals would give away exact counts."""
    if not run.version.has_times:
        return []
    timing, everyone = Timing.of_run(run), run.version.case_count
    milestones = [it for it in timing.milestones if not disclosure.is_small(len(it.cases))]
    sections = [
        waits_section(timing.waits, timing.hours, disclosure),
        Section(
            "Milestones",
            header=["Step, the first time", "Patients", "Median time from the first event"],
            rows=[
                [it.name, disclosure.part_of_whole(len(it.cases), everyone), words.duration(it.quantiles[1])]
                for it in milestones
            ],
        ),
    ]
    return [it for it in sections if it.rows]


def waits_section(waits: Sequence[Wait], hours: float, disclosure: Disclosure) -> Section:
    """Report the first of the waits, which are parts of stays that hold so many `hours` in all."""
    common = [it for it in waits if not disclosure.is_small(len(it.cases))][:MAX_WAITS]
    return Section(
        "Where time goes",
        ["Each stay is divided at the first occurrence of each step. Smaller parts are not listed."],
        header=["Part of the stay", "Share of all time", "Patients", "Median"],
        rows=[
            [it.title, f"{share:.0%}", disclosure.count(len(it.cases)), words.duration(it.quantiles[0])]
            for it in common
            if (share := it.hours / hours) >= 0.005
        ],
    )
