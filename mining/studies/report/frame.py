"""Puts a report together: its design, data and results."""

from pathlib import Path

from django.contrib.staticfiles import finders
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import SafeString

from careweb.pages import download
from mining.engines.stats.disclosure import Disclosure
from mining.models.studies import Run
from mining.studies.report.data import cohort_sections, data_section
from mining.studies.sections import Section
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS


def sections_of(run: Run, disclosure: Disclosure) -> list[Section]:
    kind = STUDY_KINDS[run.study.kind]
    if disclosure.is_small(run.version.case_count):
        results = [Section("Results", ["The data have too few cases for any result to be shown."])]
    else:
        results = list(kind.report(run, disclosure))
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
            facts=list(studies.settings_of(run, leave_out=kind.hidden_in_report)),
        ),
        *cohort_sections(run, disclosure),
        data_section(run, disclosure),
        *results,
        Section("Versions", facts=versions),
    ]


def report_file(run: Run, disclosure: Disclosure) -> HttpResponse:
    subtitle = f"{run.job.hospital} · Run {run.number}"
    return as_file(str(run), run.name, subtitle, sections_of(run, disclosure), disclosure)


def as_file(
    name: str, title: str, subtitle: str, sections: list[Section], disclosure: Disclosure
) -> HttpResponse:
    """Return a report as one file to download, which holds its style and scripts."""
    files = {"style": "css/careweb.css", "plotly": "plotly/plotly.min.js", "charts": "js/charts.js"}
    context = {"title": title, "subtitle": subtitle, "limit": disclosure.limit, "sections": sections}
    context |= {key: _asset(file) for key, file in files.items()}
    return download(render_to_string("report/file.html", context), name, "html", "text/html")


def report_context(run: Run, disclosure: Disclosure) -> dict[str, object]:
    return {"run": run, "limit": disclosure.limit, "sections": sections_of(run, disclosure)}


def _asset(name: str) -> SafeString:
    return SafeString(Path(str(finders.find(name))).read_text("utf-8"))
