"""Two groups of a run's patients, compared at every step and arrow of a map."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Q, QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.logs.event_log import MINUTE, EventLog, TextColumn
from mining.engines.pathways.comparison import SIGNIFICANT, compare
from mining.engines.pathways.grouping import Flags, ranks
from mining.engines.pathways.model import number_words
from mining.engines.pathways.svg import is_arm
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.services.bulk import load_arrays
from mining.services.cohorts import saved, selection
from mining.services.logs.columns import load_attribute
from mining.services.pathways.maps import WHOLE, Arrays, Map

MOST_GROUPS = 40
MOST_RUNS = 10
FEWEST_NUMBERS_TO_CUT = 9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OF_THE_WHOLE = {"patients": "Follow this view from start to end", "duration": "Whole stay"}


@dataclass(frozen=True)
class Row:
    part: str
    title: str
    measure: str  # "patients", "duration" or "wait"
    first: float
    second: float
    p: float
    p_adjusted: float
    significant: bool


class Basis(NamedTuple):
    key: str
    label: str
    heading: str


def period_arrays(log: EventLog) -> dict[str, Arrays]:
    """Which half and quarter each case began in, for a run to store."""
    starts, zone = log.start[log.offsets[:-1]], ZoneInfo(log.timezone)
    # Every zone's quarters begin on a quarter of an hour, so one date stands for all the cases within it.
    moments, moment = ranks(starts // (15 * MINUTE))
    dates = ((_EPOCH + timedelta(minutes=15 * each)).astimezone(zone) for each in moments.tolist())
    quarters = np.array([4 * date.year + (date.month - 1) // 3 for date in dates], np.uint16)
    later = starts >= np.partition(starts, len(starts) // 2)[len(starts) // 2]
    return {"periods": {"later": later, "quarter": quarters[moment]}}


def bases(member: Member, run: Run, asked: str = "") -> list[Basis]:
    """What this member may divide the run's patients by. Calendar periods would give dates away.

    Of anomaly runs, the recent ones are offered, and the one that is `asked` for.
    """
    dataset, identified = run.study.dataset, member.can(Permission.SEE_IDENTITY)
    found = [Basis(f"cohort:{each.pk}", each.name, "Cohort") for each in saved.cohorts_of(member, dataset)]
    finished = Run.objects.filter(study__dataset=dataset, job__state=Job.State.DONE)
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
    divide = {"attribute": _by_value, "period": _by_period, "cohort": _by_cohort, "flagged": _by_flag}
    return divide.get(kind, _by_cluster)(run, which)


def differences(shown: Map, first: Flags, second: Flags) -> list[Row]:
    if not shown.coverage:
        return []
    arms = {
        f"arrow-{index}" for index, arrow in enumerate(shown.diagram.arrows) if is_arm(shown.pathway, arrow)
    }
    shares, held = {}, set()
    for part, members in shown.member_bits.items():
        # An arrow that holds the same patients as a step would only repeat its test.
        if not part.startswith("arrow") or (part not in arms and members.tobytes() not in held):
            shares[part, "patients"] = members
            held.add(members.tobytes())
    rows = []
    for each in compare(shares, shown.times(), first, second):
        part, measure = each.key
        title = _OF_THE_WHOLE[measure] if part == WHOLE else shown.parts[part]["title"]
        rows.append(Row(part, title, measure, *each[1:], each.p_adjusted < SIGNIFICANT))
    return rows


def _by_value(run: Run, attribute: str) -> dict[str, Flags]:
    column = load_attribute(run.version, attribute)
    if len(column.names) >= FEWEST_NUMBERS_TO_CUT and not np.isnan(column.numbers[column.codes >= 0]).any():
        median = float(np.nanquantile(column.numbers, 0.5, method="lower"))
        cut = number_words(median)
        return {f"{cut} or less": column.numbers <= median, f"Over {cut}": column.numbers > median}
    return _largest(column)


def _by_period(run: Run, length: str) -> dict[str, Flags]:
    periods = load_arrays(run, "periods")
    if length == "half":
        return {"Earlier half": ~periods["later"], "Later half": periods["later"]}
    distinct, codes = ranks(periods["quarter"] // (4 if length == "year" else 1))
    names = [f"{each}" if length == "year" else f"{each // 4} Q{each % 4 + 1}" for each in distinct]
    return dict(sorted(_largest(TextColumn(codes.astype(np.int32), names)).items()))


def _by_cohort(run: Run, key: str) -> dict[str, Flags]:
    dataset = run.study.dataset
    cohort = dataset.cohorts.get(pk=key)
    definition = saved.usable_definition(cohort)
    found = {cohort.name: _among(run, selection.cases_in(dataset.version, definition))}
    if definition.steps and (last := definition.steps[-1]).rule == "wait":
        # The fair match for those treated late is those treated in time, and not those never treated.
        near = _among(run, selection.near_misses(dataset.version, definition))
        found.setdefault(f"Had {last.value.activity}, but not in the cohort", near)
    return found


def _by_flag(run: Run, other: str) -> dict[str, Flags]:
    scored = Run.objects.select_related("threshold").defer("summary").get(pk=other)
    flagged = _among(run, scored.scores.filter(rank__lte=scored.threshold.flagged).values("trace__case"))
    if scored.version_id == run.version_id:
        return {"Flagged": flagged, "Not flagged": ~flagged}
    return {"Flagged": flagged, "Not flagged": _among(run, scored.version.traces.values("case")) & ~flagged}


def _by_cluster(run: Run, other: str) -> dict[str, Flags]:
    """Matched by case, since the other run may be on another version or cohort."""
    cluster_of = dict(Run.objects.get(pk=other).scores.values_list("trace__case", "cluster"))
    cases = run.version.traces.order_by("position").values_list("case", flat=True)
    return _largest(TextColumn.of([f"Cluster {cluster_of[c]}" if cluster_of.get(c) else "" for c in cases]))


def _among(run: Run, cases: QuerySet[Any, Any]) -> Flags:
    positions = run.version.traces.filter(case__in=cases).aggregate(all=ArrayAgg("position", default=[]))
    among = np.zeros(run.version.case_count, bool)
    among[positions["all"]] = True
    return among


def _largest(column: TextColumn) -> dict[str, Flags]:
    sizes = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
    return {
        column.names[code]: column.codes == code for code in np.argsort(-sizes, kind="stable")[:MOST_GROUPS]
    }
