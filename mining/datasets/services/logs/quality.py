"""The quality report's checks in words, over what was found at import."""

from dataclasses import dataclass

from mining.engines.logs import quality
from mining.engines.logs.quality import Flaw
from mining.engines.words import counted, listed
from mining.models.datasets import Version

MAX_SPELLINGS = 500


@dataclass(frozen=True)
class Check:
    flaw: Flaw
    title: str
    meaning: str
    advice: str

    @property
    def name(self) -> str:
        return str(self.flaw.name).lower()


CHECKS = (
    Check(
        Flaw.DUPLICATES,
        "Duplicate events",
        "The same activity, times, result and resource more than once in a case.",
        "They are kept, since two doses or tubes can be real. If the export doubled them, replace the file.",
    ),
    Check(
        Flaw.SPELLINGS,
        "Near-duplicate names",
        "An activity that differs from a commoner one by letter case, spacing, an accent or one letter.",
        "Studies take them for different activities until an admin merges them.",
    ),
    Check(
        Flaw.REVERSED,
        "Ends before starts",
        "Rows that ended before they started, and were left out at import.",
        "Their cases lack an event. A cohort can leave those cases out.",
    ),
    Check(
        Flaw.UNREADABLE,
        "Other rows left out",
        "Rows with no readable case, activity or time.",
        "Their cases lack an event. A cohort can leave those cases out.",
    ),
    Check(
        Flaw.PLACEHOLDERS,
        "Placeholder dates",
        "A date that systems write for “unknown”, far from every other date in the log.",
        "Such a start was left out, and such an end read as unknown. A cohort can leave those cases out.",
    ),
    Check(
        Flaw.TIES,
        "Many events at the same time",
        "At least half of a case’s events are at the same instant as the one before.",
        "Their true order is unknown, as when only dates are recorded. Export times of day if you can.",
    ),
    Check(
        Flaw.UNFINISHED,
        "Cases that look unfinished",
        "The case has none of the activities that usually end one.",
        "The patient may have left early, or still be in care. A cohort can keep complete cases.",
    ),
    Check(
        Flaw.DURATIONS,
        "Outlying durations",
        f"A stay or activity far longer than its kind, and over {quality.TIMES_THE_MEDIAN} times the median.",
        "Look for a mistyped date, or an event that nobody closed.",
    ),
)


@dataclass(frozen=True)
class CheckResult:
    check: Check
    cases: int
    detail: str
    is_failed: bool


def check_results(version: Version) -> list[CheckResult]:
    found, rows = version.summary["quality"], version.source.get("rows_lost", {})
    details = {name: counted(count, "event") for name, count in found["events"].items() if count}
    details |= {name: counted(count, "row") for name, count in rows.items() if count}
    for name, count in version.source.get("cases_lost", {}).items():
        if count and name in details:
            details[name] += f", and with them the whole of {counted(count, 'case')}"
    details["TIES"] = f"{details.get('TIES')} tie in the whole log"
    if found["long_stays"]:
        long = [counted(found["long_stays"], "stay"), details.get("DURATIONS")]
        details["DURATIONS"] = " and ".join(filter(None, long))
    endings = found["endings"]
    details["UNFINISHED"] = (
        f"Usual endings: {listed(endings, 8)}" if endings else "This log has no usual ending"
    )
    results = []
    for check in CHECKS:
        name = str(check.flaw.name)
        cases = found["cases"].get(name, 0)
        is_failed = bool(cases or rows.get(name))
        detail = details.get(name, "") if is_failed or (check.flaw == Flaw.UNFINISHED and not endings) else ""
        results.append(CheckResult(check, cases, detail, is_failed))
    return results
