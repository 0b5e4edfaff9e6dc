from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.reports.sections import Reporter, Section


def anomaly_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    flagged = disclosure.part_of_whole(run.threshold.flagged, run.version.case_count)
    return [Section("Results", facts=[("Cases flagged as unusual", flagged)])]


REPORTERS: dict[str, Reporter] = {"anomaly": anomaly_sections}
