"""A pack's sections on where time goes, on what review found, and on actions."""

from collections import Counter
from dataclasses import replace

import numpy as np
from django.utils import timezone

from careweb.accounts.roles import Permission
from mining.actions.services.patients import open_during
from mining.cases.services import blinding
from mining.engines import words
from mining.engines.time_units import HOUR
from mining.models.anomaly import Reason
from mining.models.review import Verdict
from mining.pack.services.packs import Pack
from mining.pathways.report.timing import waits_section
from mining.pathways.services.timing import Timing
from mining.review.services import under_review, verdicts
from mining.studies.sections import Section, commonest

MAX_REASONS = 5


def time_section(pack: Pack) -> Section:
    waits = Timing.of_log(pack.patients.cases).waits_among(pack.arrived)
    hours = float(pack.patients.cases.stays[pack.arrived].sum(dtype=np.float64) / HOUR)
    section = waits_section(waits, hours, pack.disclosure)
    about = f"These are the stays that began in {pack.span}."
    paragraphs = [about, *section.paragraphs] if section.rows else ["Too few patients share any wait."]
    return replace(section, paragraphs=[" ".join(paragraphs)], has_room_for_comments=True)


def review_section(pack: Pack) -> Section:
    """Count the period's cases by the verdicts that stand, whenever those were given."""
    title, rule = "What review found", pack.disclosure
    if blinding.blinding_round(pack.member, pack.log):
        return Section(title, ["This is hidden from you until you finish labelling blind."])
    arrived = set(pack.patients.cases.keys[pack.arrived].tolist())
    given = {it for it in verdicts.standing(pack.log).values_list("case", "kind") if it[0] in arrived}
    if not given:
        none = f"No case that began in {pack.span} has been reviewed."
        return Section(title, [none], has_room_for_comments=True)

    def count(number: int) -> str:
        return f"{rule.limit} or fewer" if rule.is_small(number) else rule.count(number)

    kinds, reviewed = Counter(kind for _, kind in given), len({case for case, _ in given})
    about = (
        f"Physicians reviewed {count(reviewed)} of the cases that began in {pack.span}. "
        "They were not chosen at random. A case on which reviewers differ counts under each verdict."
    )
    problems = [case for case, kind in given if kind == Verdict.Kind.CARE_PROBLEM]
    return Section(
        title,
        [about],
        facts=[
            (f"Care problems with {words.quoted(name)}", count(it)) for name, it in _reasons(pack, problems)
        ],
        header=["Verdict", "Cases"],
        rows=[[str(kind.label), count(kinds[kind])] for kind in Verdict.Kind],
        has_room_for_comments=True,
    )


def _reasons(pack: Pack, cases: list[int]) -> list[tuple[str, int]]:
    """Return the commonest reasons that the study under review gave for these cases."""
    runs = [it for it in under_review.runs(pack.member, pack.log) if not it.cohort]
    reasons = Reason.objects.filter(score__run__in=runs, score__trace__case__in=cases)
    pairs = set(reasons.values_list("title", "score"))
    return commonest(Counter(title for title, _ in pairs), pack.disclosure)[:MAX_REASONS]


def action_sections(pack: Pack) -> list[Section]:
    """List the actions that are open, and those closed since the period began, if the reader may see them."""
    if not pack.member.can(Permission.SEE_IDENTITY) or blinding.blinding_round(pack.member, pack.log):
        return []
    found = open_during(pack.member, pack.span.first, timezone.localdate(), pack.log)
    rows = [
        [
            *(it.title, it.indicator, it.owner or "Nobody", words.day(it.due_on)),
            f"Closed on {words.day(it.closed_on)}"
            if it.closed_on
            else "Overdue"
            if it.is_overdue
            else "Open",
        ]
        for it in sorted(found, key=lambda it: (bool(it.closed_on), it.due_on))
    ]
    about = f"Those open today, then those closed since {pack.span} began." if rows else "No action is open."
    header = ["Action", "Indicator", "Owner", "Due", "State"]
    return [Section("Actions", [about], header=header, rows=rows, has_room_for_comments=True)]
