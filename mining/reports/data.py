"""What a report says of the data that a run used."""

from itertools import pairwise

from mining.charts.logs import stay_chart
from mining.engines import words
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.datasets import Dataset, Version
from mining.reports.sections import Section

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
        header=["Commonest activities", "Cases that have it"],
        rows=[[name, disclosure.part_of_whole(count, cases)] for name, count in common[:MOST_ACTIVITIES]],
    )


def _merged(bins: list[tuple[str, int]], disclosure: Disclosure) -> list[tuple[str, int]]:
    labels, counts = zip(*bins, strict=True)
    return [
        (" to ".join(dict.fromkeys([labels[first], labels[end - 1]])), sum(counts[first:end]))
        for first, end in pairwise(disclosure.cuts(counts))
    ]
