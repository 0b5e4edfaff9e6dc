"""The ways to divide a run's patients into groups."""

from collections.abc import Mapping, Sequence
from datetime import date
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.criteria import Flagged, ranked_keys
from mining.cases.services import criteria, saved
from mining.datasets.services.logs.columns import VersionCases, load_attribute, load_case_keys
from mining.engines.criteria.base import Criterion
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.case_facts import Period, quarter_of
from mining.engines.logs.event_log import TextColumn
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.model import number_words
from mining.engines.time_units import DAY
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.pathways.criteria import HasDeviation
from mining.pathways.results.runs import map_results
from mining.studies.services import sharing

MAX_GROUPS = 40
MAX_RUNS = 10
MIN_NUMBERS_TO_CUT = 9
BY_CRITERIA = "criteria"


class Basis(NamedTuple):
    """One way to divide patients, as a form offers it."""

    key: str
    label: str
    heading: str


def bases(member: Member, run: Run, asked: str = "") -> list[Basis]:
    """List what this member may divide the run's patients by. Calendar periods would give dates away.

    Of anomaly runs, the recent ones are offered, and the one that is `asked` for.
    """
    dataset, identified = run.study.dataset, member.can(Permission.SEE_IDENTITY)
    found = [Basis(BY_CRITERIA, "Criteria of your own", "Your own")]
    found += [
        Basis(f"cohort:{each.pk}", each.name, "Cohort")
        for each in saved.cohorts_of(member, dataset)
        # One that cannot be used is not offered. Asked for, it is refused with its reason.
        if asked == f"cohort:{each.pk}" or not saved.unshared_attributes(dataset, saved.definition_of(each))
    ]
    found += [
        Basis(f"deviation:{place}", text, "With a deviation or not")
        for place, text in map_results(run).comparable_deviations().items()
    ]
    finished = sharing.visible_runs(
        member, Run.objects.filter(study__dataset=dataset, job__state=Job.State.DONE)
    )
    for kind, heading, runs in (
        ("flagged", "Flagged as unusual or not", finished.filter(threshold__isnull=False)),
        ("clusters", "Clusters of similar cases", finished.filter(clusters__number=2)),
    ):
        number = asked.removeprefix(f"{kind}:")
        offered = Q(pk__in=runs.order_by("-pk").values("pk")[:MAX_RUNS])
        offered |= Q(pk=int(number)) if number.isdecimal() and len(number) < 18 else Q()
        runs = runs.filter(offered).select_related("study").defer("summary").order_by("-pk")
        found += [Basis(f"{kind}:{other.pk}", f"{kind.capitalize()} in {other}", heading) for other in runs]
    found.append(Basis("period:half", "Earlier or later half", "Period"))
    if identified:
        found += [Basis("period:year", "Year", "Period"), Basis("period:quarter", "Quarter", "Period")]
    shown = [
        name for name in run.version.vocabulary.attributes if identified or name in dataset.shared_attributes
    ]
    return found + [Basis(f"attribute:{name}", name, "Attribute") for name in sorted(shown, key=str.casefold)]


def groups_by(run: Run, basis: Basis) -> dict[str, Flags]:
    """Return the largest groups, by name. `basis` must be one of `bases`, other than `BY_CRITERIA`."""
    kind, _, which = basis.key.partition(":")
    return _DIVISIONS[kind](run, which)


def groups_meeting(member: Member, run: Run, asked: Sequence[Criterion]) -> dict[str, Flags]:
    """Return the patients who meet all the criteria, and any who are a fairer match than all the others."""
    criteria.check_allowed(member, run.study.dataset, asked)
    steps = [step for criterion in asked for step in criterion.steps]
    return _meeting(run, steps, "Meeting the criteria", "not meeting the criteria") if asked else {}


def meanings(member: Member, run: Run, basis: Basis, asked: Sequence[Criterion]) -> list[str]:
    """Say who is in each group of a cohort or of the criteria `asked`, in the groups' order."""
    dataset, (kind, _, key) = run.study.dataset, basis.key.partition(":")
    if kind == "cohort":
        asked = saved.usable_definition(dataset.cohorts.get(pk=key)).all_criteria
    if not asked:
        return []
    visibility = criteria.visibility_of(member, dataset)
    *earlier, last = (it.describe(visibility) for it in asked)
    timed = [it.describe(visibility) for it in asked[-1].steps[:-1]]
    return ["; ".join([*earlier, last]), "; ".join([*earlier, *timed, f"but not: {last}"])]


def _meeting(run: Run, steps: Sequence[Criterion], name: str, others: str) -> dict[str, Flags]:
    earlier = criteria.evaluate_on_whole(run.version, steps[:-1])
    found = {name: earlier & criteria.evaluate_on_whole(run.version, steps[-1:])}
    if steps and isinstance(last := steps[-1], TimeBetween) and len(last.steps) > 1:
        # The fair match for those treated late is those treated in time, and not those never treated.
        had = " or ".join(last.then.activities) or "the second event"
        found.setdefault(f"Had {had}, but {others}", earlier & ~found[name])
    return found


def _each_meeting(run: Run, named: Mapping[str, Criterion]) -> dict[str, Flags]:
    cases = VersionCases(run.version)
    return {name: criterion.evaluate(cases) for name, criterion in named.items()}


def _by_value(run: Run, attribute: str) -> dict[str, Flags]:
    column = load_attribute(run.version, attribute)
    if len(column.names) >= MIN_NUMBERS_TO_CUT and not np.isnan(column.numbers[column.codes >= 0]).any():
        median = float(np.nanquantile(column.numbers, 0.5, method="lower"))
        cut = number_words(median)
        return {f"{cut} or less": column.numbers <= median, f"Over {cut}": column.numbers > median}
    return _largest(column)


def _by_period(run: Run, length: str) -> dict[str, Flags]:
    if length == "half":
        later = map_results(run).in_later_half()
        return {"Earlier half": ~later, "Later half": later}
    # Not stored with the run, since the hospital can change its zone. That moves a start by under a day.
    days = np.unique(VersionCases(run.version).starts // DAY)
    months = np.unique(np.add.outer(days, [-1, 0, 1]).astype("datetime64[D]").astype("datetime64[M]"))
    periods = {}
    for day in (it for it in months.tolist() if isinstance(it, date)):
        name, (first, last) = f"{day.year} Q{(day.month + 2) // 3}", quarter_of(day)
        if length == "year":
            name, first, last = f"{day.year}", date(day.year, 1, 1), date(day.year, 12, 31)
        periods[name] = Period(first_day=first, last_day=last)
    found = {name: members for name, members in _each_meeting(run, periods).items() if members.any()}
    return {name: found[name] for name in sorted(nlargest(MAX_GROUPS, found, lambda it: found[it].sum()))}


def _by_cohort(run: Run, key: str) -> dict[str, Flags]:
    cohort = run.study.dataset.cohorts.get(pk=key)
    return _meeting(run, saved.usable_definition(cohort).steps, cohort.name, "not in the cohort")


def _by_deviation(run: Run, place: str) -> dict[str, Flags]:
    text = map_results(run).summary.deviations[int(place)].text
    return _each_meeting(run, {text: HasDeviation(run=run.pk, text=text)})


def _by_flag(run: Run, other: str) -> dict[str, Flags]:
    flagged, rest = Flagged(run=int(other)), Flagged(run=int(other), status="unflagged")
    return _each_meeting(run, {"Flagged": flagged, "Not flagged": rest})


def _by_cluster(run: Run, other: str) -> dict[str, Flags]:
    """Read all clusters in one query, where a criterion for each would take forty."""
    scored = Run.objects.select_related("version").defer("summary").get(pk=other)
    cluster = np.array(scored.scores.aggregate(all=ArrayAgg("cluster", order_by="rank"))["all"])
    keys, ranked = load_case_keys(run.version), ranked_keys(scored)
    largest = range(1, min(cluster.max(), MAX_GROUPS) + 1)
    return {f"Cluster {number}": np.isin(keys, ranked[cluster == number]) for number in largest}


def _largest(column: TextColumn) -> dict[str, Flags]:
    sizes = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
    return {
        column.names[code]: column.codes == code for code in np.argsort(-sizes, kind="stable")[:MAX_GROUPS]
    }


_DIVISIONS = {
    "attribute": _by_value,
    "period": _by_period,
    "cohort": _by_cohort,
    "deviation": _by_deviation,
    "flagged": _by_flag,
    "clusters": _by_cluster,
}
