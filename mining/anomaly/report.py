"""An anomaly study's report."""

from collections import Counter
from collections.abc import Iterator

from mining import features
from mining.anomaly.results import AnomalyResults, ReasonGroup
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.studies.sections import Section, commonest, counts_chart

MAX_REASONS = 15
_KINDS = {
    "unexpected": "An unexpected step",
    "missing": "A missing step",
    "repeated": "A repeated step",
    "order": "Steps in an unusual order",
    "early": "An early step",
    "late": "A late step",
    "duration": "An unusual duration",
    "result": "An unusual result",
    "resource": "Unusual staff or place",
}


def anomaly_sections(run: Run, disclosure: Disclosure) -> Iterator[Section]:
    flagged, cases = run.threshold.flagged, run.version.case_count
    results = AnomalyResults(run)
    label = "Cases flagged for review" if results.by_priority else "Cases flagged as unusual"
    facts = [(label, disclosure.part_of_whole(flagged, cases))]
    if results.flags_strong:
        strong = results.count_strong()
        found = "Cases with a strong deviation in care", disclosure.part_of_whole(strong, cases)
        facts = [found, *facts] if flagged < strong else [found]
    yield Section("Results", facts=facts)
    if disclosure.rounded(flagged):
        yield from _reasons(results.reason_groups(), flagged, disclosure)
        for sections in features.hooks("flagged_sections"):
            yield from sections(run, disclosure)


def _reasons(groups: list[ReasonGroup], total: int, disclosure: Disclosure) -> Iterator[Section]:
    """List the main reasons. Rare reasons are counted by their kind, and rare kinds together."""
    if not groups:
        return
    by_title, by_kind = Counter[str](), Counter[str]()
    for group in groups:
        by_title[group.title] += group.cases
    named = dict(commonest(by_title, disclosure)[:MAX_REASONS])
    for group in groups:
        if group.title not in named:
            by_kind[_KINDS.get(group.kind, group.kind) + (" (other)" if named else "")] += group.cases
    by_kind["No one reason"] = total - by_title.total()
    rest = {"Rarer kinds together": sum(filter(disclosure.is_small, by_kind.values()))}
    shown = [*named.items(), *commonest(by_kind, disclosure), *commonest(rest, disclosure)]
    if not shown:
        return
    chart = counts_chart(
        "Flagged cases by their main reason", "Main reason", shown, disclosure, horizontal=True
    )
    rows = [[name, disclosure.count(count)] for name, count in shown]
    yield Section(
        "Why cases were flagged", charts=[chart], header=["Main reason", "Flagged cases"], rows=rows
    )
