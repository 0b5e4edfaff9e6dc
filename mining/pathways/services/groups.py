"""The ways to divide a run's patients into groups, each of which is a list of criteria."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from django.db.models import Q

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining import features
from mining.anomaly.criteria import Flagged, InCluster
from mining.cases.services import criteria, saved
from mining.datasets.services.logs.columns import VersionCases, load_attribute
from mining.engines.criteria.base import Criterion
from mining.engines.criteria.between import TimeBetween
from mining.engines.criteria.case_facts import Attribute, LengthOfStay, Period, quarter_of
from mining.engines.criteria.cases import start_days
from mining.engines.criteria.logic import Not
from mining.engines.logs.event_log import NO_VALUE
from mining.engines.logs.measurements import read_measurements
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.model import number_words
from mining.models.anomaly import Cluster
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.pathways.criteria import HasDeviation, InLaterHalf, KeptLimit
from mining.pathways.results.runs import map_results
from mining.pathways.services.differences import Defining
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
    found += [basis for offer in features.hooks("comparison_bases") for basis in offer(member, run)]
    found.append(Basis("period:half", "Earlier or later half", "Period"))
    if identified:
        found += [Basis("period:year", "Year", "Period"), Basis("period:quarter", "Quarter", "Period")]
    shown = [
        name for name in run.version.vocabulary.attributes if identified or name in dataset.shared_attributes
    ]
    return found + [Basis(f"attribute:{name}", name, "Attribute") for name in sorted(shown, key=str.casefold)]


@dataclass
class Division:
    """A run's patients in named groups. Each is those who meet its criteria."""

    run: Run
    groups: Mapping[str, Sequence[Criterion]]
    meanings: Mapping[str, str] = field(default_factory=dict)  # The groups' criteria in words.
    is_matched: bool = False  # Its two groups are a fairer match for each other than all other patients.
    _members: dict[str, Flags] = field(default_factory=dict)
    defining: Defining = field(default_factory=Defining)

    def members(self, name: str) -> Flags:
        """Mark the patients of a group. Only those groups are evaluated that are asked for."""
        if name not in self._members:
            self._members[name] = criteria.evaluate_on_whole(self.run.version, self.groups[name])
        return self._members[name]

    def default_second(self, first: str) -> str:
        """Name the group to compare with `first`. No name stands for all other patients."""
        if len(self.groups) != 2 or first not in self.groups:
            return ""
        (other,) = self.groups.keys() - {first}
        return other if self.is_matched or (self.members(first) != self.members(other)).all() else ""


def divide(member: Member, run: Run, by: str, asked: Sequence[Criterion] = ()) -> Division:
    """Divide the patients by the key of one of the `bases`. `BY_CRITERIA` needs the criteria `asked`."""
    dataset, (kind, _, which) = run.study.dataset, by.partition(":")
    if kind == BY_CRITERIA:
        criteria.check_allowed(member, dataset, asked)
        if not asked:
            return Division(run, {})
        steps = [step for criterion in asked for step in criterion.steps]
        return _meeting(member, run, asked, steps, "Meeting the criteria", "not meeting the criteria")
    if kind == "cohort":
        cohort = dataset.cohorts.get(pk=which)
        chosen = saved.usable_definition(cohort)
        division = _meeting(member, run, chosen.all_criteria, chosen.steps, cohort.name, "not in the cohort")
        # The API has always compared a cohort that is given in short forms with all other patients.
        return replace(division, is_matched=bool(chosen.criteria))
    if kind == "deviation":
        return _by_deviation(run, int(which))
    if kind not in _DIVISIONS:  # A later feature offered it.
        return next(filter(None, (own(member, run, by) for own in features.hooks("comparison_division"))))
    return Division(run, {name: [criterion] for name, criterion in _DIVISIONS[kind](run, which).items()})


def _meeting(
    member: Member, run: Run, asked: Sequence[Criterion], steps: Sequence[Criterion], name: str, others: str
) -> Division:
    """Return the patients who meet all the steps, and any who are a fairer match than all the others."""
    visibility = criteria.visibility_of(member, run.study.dataset)
    words = [it.describe(visibility) for it in asked]
    groups, meanings = {name: steps}, {name: "; ".join(words)}
    if steps and isinstance(last := steps[-1], TimeBetween) and len(last.steps) > 1:
        # The fair match for those treated late is those treated in time, and not those never treated.
        match = f"Had {' or '.join(last.then.activities) or 'the second event'}, but {others}"
        timed = [it.describe(visibility) for it in last.steps[:-1]]
        groups.setdefault(match, [*steps[:-1], Not(criteria=(last,))])
        meanings.setdefault(match, "; ".join([*words[:-1], *timed, f"but not: {words[-1]}"]))
    members = {name: criteria.evaluate_on_whole(run.version, steps)}  # Now, since a criterion may refuse.
    return Division(run, groups, meanings, True, members, defined_by(steps))


def defined_by(steps: Sequence[Criterion]) -> Defining:
    """Return what groups are bound to differ in, if these criteria chose them."""
    parts = [part for step in steps for part in step.walk()]
    return Defining(
        frozenset(name for step in steps for name in step.named_activities),
        frozenset(name for it in parts if isinstance(it, TimeBetween) for name in it.then.activities),
        stay=any(isinstance(it, LengthOfStay) for it in parts),
    )


def _by_value(run: Run, name: str) -> Mapping[str, Criterion]:
    column = load_attribute(run.version, name)
    codes = column.codes[column.codes != NO_VALUE]
    numbers = read_measurements(column.names, plain_only=True).low
    if len(numbers) >= MIN_NUMBERS_TO_CUT and not np.isnan(numbers).any():
        median = float(np.quantile(numbers[codes], 0.5, method="lower"))
        return {
            f"{number_words(median)} or less": Attribute(name=name, maximum=median, plain_numbers=True),
            f"Over {number_words(median)}": Attribute(name=name, above=median, plain_numbers=True),
        }
    commonest = (column.names[code] for code in np.argsort(-np.bincount(codes), kind="stable")[:MAX_GROUPS])
    return {value: Attribute(name=name, values=(value,)) for value in commonest}


def _by_period(run: Run, length: str) -> Mapping[str, Criterion]:
    if length == "half":
        later = InLaterHalf(run=run.pk)
        return {"Earlier half": Not(criteria=(later,)), "Later half": later}
    # Not stored with the run, since the hospital can change its zone.
    cases = VersionCases(run.version.whole)
    starts = pl.Series(criteria.own_part(run.version, start_days(cases))).cast(pl.Date)
    firsts = starts.dt.truncate(f"1{length[0]}")
    days = sorted(firsts.sort().value_counts(sort=True)[:MAX_GROUPS, 0])
    if length == "year":
        return {f"{day.year}": Period(first_day=day, last_day=date(day.year, 12, 31)) for day in days}
    return {
        f"{day.year} Q{(day.month + 2) // 3}": Period(first_day=day, last_day=quarter_of(day)[1])
        for day in days
    }


def _by_deviation(run: Run, place: int) -> Division:
    """Return those with a deviation. Those who were late are matched with those who were in time."""
    row = map_results(run).summary.deviations[place]
    having, names = {row.text: [HasDeviation(run=run.pk, text=row.text)]}, frozenset(row.activities)
    if row.limit is None:
        timed = names if row.kind == "moved" else frozenset()
        return Division(run, having, defining=Defining(names, timed, fit=True))
    in_time = {f"Had {row.activities[0]} in time": [KeptLimit(run=run.pk, place=row.limit)]}
    return Division(run, {**having, **in_time}, is_matched=True, defining=Defining(names, names))


def _by_flag(run: Run, other: str) -> Mapping[str, Criterion]:
    return {"Flagged": Flagged(run=int(other)), "Not flagged": Flagged(run=int(other), status="unflagged")}


def _by_cluster(run: Run, other: str) -> Mapping[str, Criterion]:
    largest = Cluster.objects.filter(run=int(other)).order_by("number")[:MAX_GROUPS]
    return {str(cluster): InCluster(run=int(other), number=cluster.number) for cluster in largest}


_DIVISIONS = {
    "attribute": _by_value,
    "period": _by_period,
    "flagged": _by_flag,
    "clusters": _by_cluster,
}
