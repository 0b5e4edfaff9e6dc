"""What a report says of the data that a run used."""

from mining.cases.services import attrition
from mining.datasets.services.logs.activities import settings_of
from mining.engines.stats.disclosure import Disclosure
from mining.models.datasets import Dataset
from mining.models.studies import Run
from mining.studies.sections import Section, commonest, counts_chart
from mining.web.charts import Chart

MAX_ACTIVITIES = 20


def data_section(run: Run, disclosure: Disclosure) -> Section:
    """Describe the data, with no total or mean.

    From those of two nested cohorts, one could work out the patients between.
    """
    version = run.version
    dataset, cases = version.dataset, version.case_count
    noun = "Patients" if dataset.kind == Dataset.Kind.CLAIMS else "Cases"
    facts = [
        ("Data", f"{dataset}{' (synthetic)' if dataset.is_synthetic else ''}, version {version.number}"),
        (f"{noun} in the cohort “{run.cohort['name']}”" if run.cohort else noun, disclosure.count(cases)),
    ]
    if dataset.kind != Dataset.Kind.LOG or disclosure.is_small(cases):
        return Section("Data", facts=facts)
    summary = version.summary
    if run.level:
        facts.append(("Activities", run.level_in_words.capitalize()))
    facts.append(
        (f"Median {run.events_in_words} in a case", f"{summary['median_events']:,.1f}".removesuffix(".0"))
    )
    if version.has_times:
        facts.append(("Median length of stay", version.duration(summary["stay"]["median"])))
        # An activity that few patients have is not named in a report.
        if settings_of(version).stay_starts:
            facts.append(("A stay starts", "At the first of the starts set for the log"))
        if settings_of(version).stay_ends:
            facts.append(
                ("A stay ends", "At the first of the endings set for the log, or else at its last event")
            )
    having = {name: count for name, count, _ in summary["activities"]}
    return Section(
        "Data",
        facts=facts,
        charts=_stays(summary["stay_bins"], disclosure) if version.has_times else [],
        header=["Commonest activities", "Cases that have it"],
        rows=[
            [name, disclosure.count(count)] for name, count in commonest(having, disclosure)[:MAX_ACTIVITIES]
        ],
    )


def cohort_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    table = attrition.of_run(run)
    if not (table and run.cohort):
        return []
    title, rows = f"Cohort: {run.cohort['name']}", [[it.text, disclosure.count(it.left)] for it in table.rows]
    return [Section(title, facts=table.relabelling, header=["Step", "Cases left"], rows=rows)]


def _stays(bins: list[tuple[str, int]], disclosure: Disclosure) -> list[Chart]:
    """Draw the lengths of stay.

    The axis ends with the bars that are drawn, or it would tell of the shortest and longest stay.
    """
    drawn = [place for place, (_, count) in enumerate(bins) if disclosure.rounded(count)]
    if not drawn:
        return []
    return [
        counts_chart("Cases by length of stay", "Length of stay", bins[drawn[0] : drawn[-1] + 1], disclosure)
    ]
