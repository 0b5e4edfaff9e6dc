"""What a report says of the data that a run used."""

from itertools import pairwise

from mining.charts.logs import stay_chart
from mining.engines import words
from mining.engines.logs.summary import STAY_BINS
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.datasets import Dataset, Version
from mining.models.studies import Run
from mining.reports.sections import Section
from mining.services.cohorts import attrition

MOST_ACTIVITIES = 20


def data_section(version: Version, disclosure: Disclosure) -> Section:
    dataset, cases = version.dataset, version.case_count
    facts = [
        ("Data", f"{dataset}{' (synthetic)' if dataset.is_synthetic else ''}, version {version.number}"),
        ("Cases", disclosure.count(cases)),
        ("Events", HIDDEN if disclosure.is_small(cases) else f"{version.event_count:,}"),
    ]
    if dataset.kind != Dataset.Kind.LOG or disclosure.is_small(cases):
        return Section("Data", facts=facts)
    summary = version.summary
    # The shortest and longest stays are each one patient's, and are left out.
    facts += [
        (f"{name.capitalize()} length of stay", words.duration(summary["stay"][name]))
        for name in ("median", "mean")
    ]
    common = [(name, count) for name, count, _ in summary["activities"] if not disclosure.is_small(count)]
    return Section(
        "Data",
        facts=facts,
        charts=[stay_chart({"stay_bins": _merged(summary["stay_bins"], disclosure)})],
        header=["Commonest activities", "Cases that have it, roughly"],
        rows=[[name, disclosure.roughly(count, cases)] for name, count in common[:MOST_ACTIVITIES]],
    )


def cohort_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    """A step that drops few cases has its count hidden, and is counted together with a neighbour."""
    table = attrition.of_run(run)
    if not (table and run.cohort):
        return []
    total, rows = table.rows[0].left, []
    cuts = disclosure.cuts([*(row.dropped for row in table.rows[1:]), table.rows[-1].left])
    # The cohort's own size is published, so it is always a cut, and no earlier one may lie just above it.
    size, last = table.rows[-1].left, len(table.rows) - 1
    shown = [
        place for place in cuts if place < last and not disclosure.is_small(table.rows[place].left - size)
    ]
    for place, row in enumerate(table.rows):
        is_shown = place in (*shown, last) and not disclosure.is_small(total, row.left)
        rows.append([row.text, f"{row.left:,}" if is_shown else HIDDEN])
    return [
        Section(
            f"Cohort: {run.cohort['name']}", facts=table.relabelling, header=["Step", "Cases left"], rows=rows
        )
    ]


def _merged(bins: list[tuple[str, int]], disclosure: Disclosure) -> list[tuple[str, int]]:
    """The outer bins are left open, since their far edges would tell of the shortest and longest stay."""
    labels, counts = zip(*bins, strict=True)
    cuts = disclosure.cuts(counts)
    edges = [words.duration(STAY_BINS[labels[cut]]) for cut in cuts[1:-1]]
    names = (
        [f"under {edges[0]}", *map(" to ".join, pairwise(edges)), f"{edges[-1]} or more"]
        if edges
        else ["any"]
    )
    return [(name, sum(counts[first:end])) for name, (first, end) in zip(names, pairwise(cuts), strict=True)]
