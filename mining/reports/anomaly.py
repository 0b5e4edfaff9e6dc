from collections import Counter
from collections.abc import Iterator

from mining.charts.chart import Chart, axis, name_axis
from mining.engines import words
from mining.engines.anomaly.parameters import METHODS
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.studies import Run
from mining.reports.sections import Reporter, Section
from mining.services.anomaly import findings
from mining.services.review import verdicts
from mining.services.truth import evaluation

MOST_REASONS = 15


def anomaly_sections(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    flagged, cases = run.threshold.flagged, run.version.case_count
    yield Section("Results", facts=[("Cases flagged as unusual", disclosure.part_of_whole(flagged, cases))])
    # Everything below adds up to the number flagged.
    if flagged and not disclosure.hides(flagged, cases):
        if groups := findings.by_reason(run):
            yield _reasons(groups, flagged, disclosure)
        if any((counts := verdicts.counts(run)).values()):
            counts["Not reviewed"] = flagged - sum(counts.values())
            rows = [
                [name, _text(count)]
                for name, count in zip(counts, disclosure.partition(list(counts.values())), strict=True)
            ]
            yield Section("Physicians’ review", header=["Verdict", "Flagged cases"], rows=rows)
        yield from _accuracy(run, disclosure)


def _reasons(groups: list[findings.Group], total: int, disclosure: Disclosure) -> Section:
    """The title of a rare reason could describe one patient, so rare ones are counted only by their kind."""
    named = [
        (group.title, group.cases) for group in groups[:MOST_REASONS] if not disclosure.is_small(group.cases)
    ]
    if named and disclosure.is_small(total - sum(count for _, count in named)):
        named.pop()
    by_kind = Counter[str]()
    for group in groups[len(named) :]:
        by_kind[f"{'Other reasons' if named else 'Reasons'}: {group.kind}"] += group.cases
    by_kind["No one reason"] = total - sum(group.cases for group in groups)
    kinds = zip(by_kind, disclosure.partition(list(by_kind.values())), strict=True)
    shown = [*named, *((name, count) for name, count in kinds if count)]
    if rest := total - sum(count for _, count in shown):
        shown.append(("Rarer kinds together", rest))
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
    rows = [[name, _text(count)] for name, count in shown]
    return Section(
        "Why cases were flagged", charts=[chart], header=["Main reason", "Flagged cases"], rows=rows
    )


def _accuracy(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    """By the most trustworthy labels alone: two sets on the same cases could be subtracted."""
    sets = [it for it in evaluation.finished_label_sets(run.study.dataset) if it != evaluation.VERDICTS]
    if not sets:
        return
    labelled = evaluation.for_measuring(evaluation.labelled_cases(run, sets[0]))
    title, counts = f"Accuracy ({sets[0].title})", labelled.counts
    if disclosure.is_small(*counts.values()):
        yield Section(title, ["A cell of the confusion matrix is a small count, so its figures are hidden."])
        return
    precisions = [
        (f"Average precision: {METHODS[method]}", f"{curve.average_precision:.2f}")
        for method, curve in labelled.curves.items()
    ]
    yield Section(
        title,
        list(labelled.caveats),
        facts=[
            *((evaluation.CELL_TITLES[cell], _text(count)) for cell, count in counts.items()),
            *precisions,
        ],
        header=["Measure", "Estimate", "95% interval"],
        rows=[
            [name, words.percent(it.value), f"{words.percent(it.low)} to {words.percent(it.high)}"]
            for name, _, it in labelled.rows
            if it
        ],
    )


def _text(count: int | None) -> str:
    return HIDDEN if count is None else f"{count:,}"


REPORTERS: dict[str, Reporter] = {"anomaly": anomaly_sections}
