"""The ways to divide a run's patients into groups."""

from typing import NamedTuple

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import IntegerField, Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, ExtractQuarter, ExtractYear

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.results import AnomalyResults
from mining.cases.services import saved, selection
from mining.datasets.services.logs.columns import load_attribute, load_case_keys
from mining.engines.criteria.between import TimeBetween
from mining.engines.logs.event_log import TextColumn
from mining.engines.pathways.grouping import Flags, Ints, ranks
from mining.engines.pathways.model import number_words
from mining.models.datasets import Trace
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.pathways.results.runs import map_results
from mining.studies.services import sharing

MOST_GROUPS = 40
MOST_RUNS = 10
FEWEST_NUMBERS_TO_CUT = 9


class Basis(NamedTuple):
    key: str
    label: str
    heading: str


def bases(member: Member, run: Run, asked: str = "") -> list[Basis]:
    """What this member may divide the run's patients by. Calendar periods would give dates away.

    Of anomaly runs, the recent ones are offered, and the one that is `asked` for.
    """
    dataset, identified = run.study.dataset, member.can(Permission.SEE_IDENTITY)
    found = [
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
        offered = Q(pk__in=runs.order_by("-pk").values("pk")[:MOST_RUNS])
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
    """The largest groups, by name. `basis` must be one of `bases`."""
    kind, _, which = basis.key.partition(":")
    return _DIVISIONS[kind](run, which)


def _by_value(run: Run, attribute: str) -> dict[str, Flags]:
    column = load_attribute(run.version, attribute)
    if len(column.names) >= FEWEST_NUMBERS_TO_CUT and not np.isnan(column.numbers[column.codes >= 0]).any():
        median = float(np.nanquantile(column.numbers, 0.5, method="lower"))
        cut = number_words(median)
        return {f"{cut} or less": column.numbers <= median, f"Over {cut}": column.numbers > median}
    return _largest(column)


def _by_period(run: Run, length: str) -> dict[str, Flags]:
    if length == "half":
        later = map_results(run).in_later_half()
        return {"Earlier half": ~later, "Later half": later}
    # As cohorts and lists date a case. Not stored with the run, since the hospital can change its zone.
    zone = run.study.dataset.hospital.zone
    period: Combinable = ExtractYear("started_at", tzinfo=zone)
    if length == "quarter":
        period = period * 4 + ExtractQuarter("started_at", tzinfo=zone) - 1
    periods = run.version.traces.aggregate(all=ArrayAgg(Cast(period, IntegerField()), order_by="position"))
    distinct, codes = ranks(np.array(periods["all"], np.int64))
    names = [f"{each}" if length == "year" else f"{each // 4} Q{each % 4 + 1}" for each in distinct]
    return dict(sorted(_largest(TextColumn(codes.astype(np.int32), names)).items()))


def _by_cohort(run: Run, key: str) -> dict[str, Flags]:
    """Judged on the version that the run ran on: the whole of it, if the run was on a cohort."""
    cohort, whole = run.study.dataset.cohorts.get(pk=key), run.version.parent or run.version
    definition = saved.usable_definition(cohort)
    keys = load_case_keys(run.version)
    found = {cohort.name: np.isin(keys, _keys(selection.cases_in(whole, definition)))}
    if definition.steps and isinstance(last := definition.steps[-1], TimeBetween) and len(last.steps) > 1:
        # The fair match for those treated late is those treated in time, and not those never treated.
        near = np.isin(keys, _keys(selection.near_misses(whole, definition)))
        found.setdefault(f"Had {' or '.join(last.then.activities)}, but not in the cohort", near)
    return found


def _by_deviation(run: Run, place: str) -> dict[str, Flags]:
    results = map_results(run)
    return {results.summary.deviations[int(place)].text: results.with_deviation(int(place))}


def _by_flag(run: Run, other: str) -> dict[str, Flags]:
    scored, ranked = _ranked_cases(other)
    flagged, rest = np.split(ranked, [scored.threshold.flagged])
    keys = load_case_keys(run.version)
    return {"Flagged": np.isin(keys, flagged), "Not flagged": np.isin(keys, rest)}


def _by_cluster(run: Run, other: str) -> dict[str, Flags]:
    scored, ranked = _ranked_cases(other)
    cluster = np.array(scored.scores.aggregate(all=ArrayAgg("cluster", order_by="rank"))["all"])
    keys, largest = load_case_keys(run.version), range(1, min(cluster.max(), MOST_GROUPS) + 1)
    return {f"Cluster {number}": np.isin(keys, ranked[cluster == number]) for number in largest}


def _ranked_cases(run: str) -> tuple[Run, Ints]:
    """An anomaly run, and its cases' keys. These match them, since it may be on another version or cohort."""
    scored = Run.objects.select_related("threshold", "version").defer("summary").get(pk=run)
    return scored, load_case_keys(scored.version)[AnomalyResults(scored).ranking()]


def _keys(traces: QuerySet[Trace, int]) -> list[int]:
    keys: list[int] = traces.aggregate(all=ArrayAgg("case", default=[]))["all"]
    return keys


def _largest(column: TextColumn) -> dict[str, Flags]:
    sizes = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
    return {
        column.names[code]: column.codes == code for code in np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    }


_DIVISIONS = {
    "attribute": _by_value,
    "period": _by_period,
    "cohort": _by_cohort,
    "deviation": _by_deviation,
    "flagged": _by_flag,
    "clusters": _by_cluster,
}
