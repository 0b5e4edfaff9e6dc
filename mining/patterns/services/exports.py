"""The files that a pattern run gives."""

import json

from django.http import HttpResponse

from careweb.accounts.models import Member
from careweb.pages import download
from mining.cases.services import attrition, criteria, saved
from mining.engines.patterns.asp.bundle import with_file
from mining.models.studies import Run
from mining.patterns.results.runs import PatternResults
from mining.studies.services.kinds import STUDY_KINDS


def bundle_file(member: Member, run: Run) -> HttpResponse:
    """Return the ASP bundle. It holds every patient's sequence, so the audit trail lists them all."""
    member.patients_seen.update(run.mined_patients.values_list("pseudonym", flat=True))
    stored, cohort = PatternResults(run).bundle(), _cohort(member, run)
    content = with_file(stored, "cohort.json", _json(cohort)) if cohort else stored
    return download(content, f"{run} ASP", "zip", "application/zip")


def definition(member: Member, run: Run) -> str:
    about = {
        "study": run.name,
        "run": run.number,
        "software": f"Careweb {run.software_version}",
        "data": {
            "name": run.study.dataset.name,
            "version": run.version.number,
            "sha256": run.version.content_hash,
        },
        "cohort": _cohort(member, run),
        "parameters": dict(sorted(STUDY_KINDS[run.study.kind].parameters_in_force(run).items())),
    }
    return _json(about)


def _cohort(member: Member, run: Run) -> dict[str, object] | None:
    """Describe the run's cohort as the member may see it.

    A run on an attribute that is not shared never gets this far.
    """
    if not (run.cohort and (table := attrition.of_run(run, member))):
        return None
    chosen = run.definition
    given, is_withheld = (
        chosen.model_dump(mode="json", exclude_defaults=True),
        not saved.may_see(member, chosen),
    )
    if is_withheld:
        given = {key: value for key, value in given.items() if key not in ("first_day", "last_day")}
    return {
        "name": run.cohort["name"],
        "definition": saved.without_hidden(given, criteria.visibility_of(member, run.study.dataset)),
        **({"withheld": "The exact days, hours or weekdays that it asks for."} if is_withheld else {}),
        "steps": [{"step": row.text, "cases_left": row.left} for row in table.rows],
    }


def _json(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def csv_file(run: Run) -> HttpResponse:
    return download(PatternResults(run).csv(), f"{run} patterns", "csv", "text/csv")
