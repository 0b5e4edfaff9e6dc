from mining.reports.sections import Reporter

REPORTERS: dict[str, Reporter] = {}
