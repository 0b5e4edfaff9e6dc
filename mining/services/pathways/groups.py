"""Two groups of a run's patients, compared at every step and arrow of a map."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.logs.event_log import TextColumn
from mining.engines.pathways.model import number_words
from mining.engines.pathways.svg import is_arm
from mining.models.jobs import Job
from mining.models.studies import Run
from mining.services.logs.columns import load_attribute
from mining.services.pathways.maps import Map

Flags = NDArray[np.bool_]
MOST_GROUPS = 40
FEWEST_NUMBERS_TO_CUT = 9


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


def bases(member: Member, run: Run) -> list[Basis]:
    """What this member may divide the run's patients by. Calendar periods would give dates away."""
    dataset, identified = run.study.dataset, member.can(Permission.SEE_IDENTITY)
    shown = [
        name for name in run.version.vocabulary.attributes if identified or name in dataset.shared_attributes
    ]
    found = [Basis(f"attribute:{name}", name) for name in sorted(shown, key=str.casefold)]
    found.append(Basis("period:half", "Period: earlier or later half"))
    if identified:
        found += [Basis("period:year", "Period: year"), Basis("period:quarter", "Period: quarter")]
    clustered = Run.objects.filter(study__dataset=dataset, job__state=Job.State.DONE, clusters__number=2)
    recent = clustered.select_related("study").defer("summary").order_by("-pk")[:10]
    return found + [Basis(f"clusters:{other.pk}", f"Clusters of {other}") for other in recent]


def groups_by(run: Run, basis: Basis) -> dict[str, Flags]:
    """The largest groups, by name. `basis` must be one of `bases`."""
    kind, _, which = basis.key.partition(":")
    if kind == "attribute":
        column = load_attribute(run.version, which)
        if (
            len(column.names) >= FEWEST_NUMBERS_TO_CUT
            and not np.isnan(column.numbers[column.codes >= 0]).any()
        ):
            median = float(np.nanquantile(column.numbers, 0.5, method="lower"))
            cut = number_words(median)
            return {f"{cut} or less": column.numbers <= median, f"Over {cut}": column.numbers > median}
    else:
        column = TextColumn.of(_periods(run, which) if kind == "period" else _clusters(run, int(which)))
    sizes = np.bincount(column.codes[column.codes >= 0], minlength=1)
    largest = np.argsort(-sizes, kind="stable")[: min(MOST_GROUPS, len(column.names))]
    return {
        column.names[code]: column.codes == code
        for code in (sorted(largest) if kind == "period" else largest)
    }


def differences(shown: Map, first: Flags, second: Flags) -> list[Row]:
    if not shown.coverage:
        return []
    # scipy's statistics take a second to load, which other pages should not wait for.
    from mining.engines.stats.comparison import SIGNIFICANT, compare

    arms = {
        f"arrow-{index}" for index, arrow in enumerate(shown.diagram.arrows) if is_arm(shown.pathway, arrow)
    }
    measures: dict[tuple[str, str], NDArray[Any]] = {}
    for part in shown.parts:
        members = shown.members(part)
        # An arrow that holds the same patients as a step would only repeat its test.
        if part.startswith("step") or (part not in arms and not _among(members, measures)):
            measures[part, "patients"] = members
    for name, times in shown.times().items():
        part, measure = name.split()
        measures[part, measure] = np.full(len(first), np.nan)
        measures[part, measure][measures[part, "patients"]] = times
    return [
        Row(
            each.key[0],
            shown.parts[each.key[0]]["title"],
            each.key[1],
            *each[1:],
            each.p_adjusted < SIGNIFICANT,
        )
        for each in compare(measures, first, second)
    ]


def _among(members: Flags, measures: Mapping[tuple[str, str], Flags]) -> bool:
    return any(np.array_equal(members, other) for other in measures.values())


def _periods(run: Run, length: str) -> list[str]:
    starts = list(run.version.traces.order_by("position").values_list("started_at", flat=True))
    if length == "half":
        middle = sorted(starts)[len(starts) // 2]
        return ["Earlier half" if start < middle else "Later half" for start in starts]
    zone = run.study.dataset.hospital.zone
    local = (start.astimezone(zone) for start in starts)
    return [f"{at.year}" if length == "year" else f"{at.year} Q{(at.month + 2) // 3}" for at in local]


def _clusters(run: Run, other: int) -> list[str]:
    """Matched by case, since the other run may be on another version or cohort."""
    cluster_of = dict(Run.objects.get(pk=other).scores.values_list("trace__case", "cluster"))
    cases = run.version.traces.order_by("position").values_list("case", flat=True)
    return [f"Cluster {cluster_of[case]}" if cluster_of.get(case) else "" for case in cases]
