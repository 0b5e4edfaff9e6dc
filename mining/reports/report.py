from django.utils import timezone

from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.reports import anomaly, pathways, patterns
from mining.reports.data import cohort_sections, data_section
from mining.reports.sections import Section
from mining.services import studies
from mining.services.kinds import STUDY_KINDS

REPORTERS = anomaly.REPORTERS | pathways.REPORTERS | patterns.REPORTERS
# These would give away a count that the results round or hide.
GIVEN_BY_RESULTS = ("cases", "flagged_count", "share")


def sections_of(run: Run, disclosure: Disclosure) -> list[Section]:
    kind = STUDY_KINDS[run.study.kind]
    if disclosure.is_small(run.version.case_count):
        results = [Section("Results", ["The data have too few cases for any result to be shown."])]
    else:
        results = list(REPORTERS[kind.name](run, disclosure))
    versions = [
        ("Run", f"Number {run.number}, on {timezone.localdate(run.created_at)}"),
        ("Report", f"Made on {timezone.localdate()}"),
        ("Software", f"Careweb {run.software_version}"),
        ("SHA-256 of the data", run.version.content_hash),
    ]
    return [
        Section(
            "Design",
            [f"{kind.title}. {kind.question}"],
            facts=list(studies.settings_of(run, leave_out=GIVEN_BY_RESULTS)),
        ),
        *cohort_sections(run, disclosure),
        data_section(run, disclosure),
        *results,
        Section("Versions", facts=versions),
    ]
