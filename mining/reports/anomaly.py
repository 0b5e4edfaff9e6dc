from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from mining.charts.chart import Chart, axis, name_axis
from mining.engines import words
from mining.engines.anomaly.parameters import METHODS
from mining.engines.stats import accuracy
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.reports.sections import Reporter, Section, commonest
from mining.services.anomaly import findings
from mining.services.review import verdicts
from mining.services.truth import evaluation

MOST_REASONS = 15


def anomaly_sections(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    flagged, cases = run.threshold.flagged, run.version.case_count
    yield Section("Results", facts=[("Cases flagged as unusual", disclosure.part_of_whole(flagged, cases))])
    if disclosure.rounded(flagged):
        yield from _reasons(findings.by_reason(run), flagged, disclosure)
        if any((counts := verdicts.counts(run)).values()):
            counts["Not reviewed"] = flagged - sum(counts.values())
            rows = [[name, disclosure.count(count)] for name, count in counts.items()]
            yield Section("Physicians’ review", header=["Verdict", "Flagged cases"], rows=rows)
        yield from _accuracy(run, disclosure)


def _reasons(groups: list[findings.Group], total: int, disclosure: Disclosure) -> Iterator[Section]:
    """Rare reasons are counted by their kind, and rare kinds together."""
    if not groups:
        return
    by_title, by_kind = Counter[str](), Counter[str]()
    for group in groups:
        by_title[group.title] += group.cases
    named = dict(commonest(by_title, disclosure)[:MOST_REASONS])
    for group in groups:
        if group.title not in named:
            by_kind[f"{'Other reasons' if named else 'Reasons'}: {group.kind}"] += group.cases
    by_kind["No one reason"] = total - by_title.total()
    rest = {"Rarer kinds together": sum(filter(disclosure.is_small, by_kind.values()))}
    shown = [*named.items(), *commonest(by_kind, disclosure), *commonest(rest, disclosure)]
    if not shown:
        return
    names, counts = zip(*shown, strict=True)
    chart = Chart(
        title="Flagged cases by their main reason",
        traces=[
            {"type": "bar", "orientation": "h", "x": counts, "y": list(range(len(names))), "hoverinfo": "x"}
        ],
        table={"main reason": names, "cases": counts},
        layout={"xaxis": axis("Cases"), "yaxis": name_axis(names, 50)},
        height=90 + 24 * len(names),
    )
    rows = [[name, f"{count:,}"] for name, count in shown]
    yield Section(
        "Why cases were flagged", charts=[chart], header=["Main reason", "Flagged cases"], rows=rows
    )


def _accuracy(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    """By the most trustworthy labels alone."""
    sets = [it for it in evaluation.finished_label_sets(run.study.dataset) if it != evaluation.VERDICTS]
    if not sets:
        return
    labelled = evaluation.for_measuring(evaluation.labelled_cases(run, sets[0]))
    title, sample = f"Accuracy ({sets[0].title})", labelled.sample
    by_stratum = np.bincount(4 * sample.stratum + labelled.cells)
    if disclosure.is_small(*by_stratum.tolist()):
        yield Section(title, ["A cell of the confusion matrix is a small count, so its figures are hidden."])
        return
    measures = _rounded_measures(by_stratum.tolist(), sample.stratum_sizes, disclosure)
    precisions = [
        (f"Average precision: {METHODS[method]}", f"{curve.average_precision:.2f}")
        for method, curve in labelled.curves.items()
    ]
    yield Section(
        title,
        [*labelled.caveats, "The estimates are from rounded counts. The Accuracy tab has the exact ones."],
        facts=[
            *(
                (evaluation.CELL_TITLES[cell], disclosure.count(count))
                for cell, count in labelled.counts.items()
            ),
            *precisions,
        ],
        header=["Measure", "Estimate", "95% interval"],
        rows=[
            [name, words.percent(it.value), f"{words.percent(it.low)} to {words.percent(it.high)}"]
            for key, (name, _) in evaluation.MEASURES.items()
            if key in labelled.measures and (it := measures[key])
        ],
    )


def _rounded_measures(
    by_stratum: list[int], stratum_sizes: Sequence[float], disclosure: Disclosure
) -> dict[str, accuracy.Estimate | None]:
    """`by_stratum` has each stratum's four cells in turn. Exact estimates would give them away."""
    cases = np.repeat(np.arange(len(by_stratum)), [disclosure.rounded(count) for count in by_stratum])
    stratum, cell = np.divmod(cases, 4)
    sizes = [disclosure.rounded(round(size)) for size in stratum_sizes]
    return accuracy.measures(accuracy.Sample(cell % 2 == 0, stratum, sizes), cell < 2)


REPORTERS: dict[str, Reporter] = {"anomaly": anomaly_sections}
