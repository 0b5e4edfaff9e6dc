"""What verdicts teach the priority, and the order of review that follows. A run's own ranking stays."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import mean
from typing import NamedTuple

import numpy as np
from django.db import transaction
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.anomaly.results import AnomalyResults, RankedEvidence
from mining.engines.anomaly.flagging import strongest
from mining.engines.anomaly.labels import LESSONS
from mining.engines.anomaly.priority.ranking import Evidence
from mining.engines.anomaly.reasons import key_of
from mining.models.anomaly import Reason
from mining.models.review import ReviewOrder, Verdict
from mining.models.studies import Run

_LESSON_OF = {kind.value: LESSONS[str(kind.label).lower()] for kind in Verdict.Kind}


class Judged(NamedTuple):
    """A case with verdicts that stand."""

    rank: int | None  # None if the run lacks the case.
    kinds: list[str]  # Each reviewer's latest.


class Lesson(NamedTuple):
    """How verdicts have moved one kind of reason."""

    title: str
    change: float  # Above 0 if its cases come sooner.

    @property
    def is_raised(self) -> bool:
        return self.change > 0


@dataclass(frozen=True)
class Learning:
    """What these verdicts, by the ids of their cases, teach a run that ranks by priority."""

    run: Run
    judged: Mapping[int, Judged]

    def order(self) -> list[int]:
        """Return the ranks of the cases that have reasons, in the order of review."""
        return (np.argsort(-self._priorities, kind="stable") + 1).tolist()

    def strong(self) -> list[int]:
        """Return the ranks whose deviation is strong, as the verdicts have weighted it."""
        return (np.flatnonzero(strongest(self._priorities)) + 1).tolist()

    @cached_property
    def _priorities(self) -> NDArray[np.float64]:
        evidence, _, priority = self._stored
        # How far a kind gives way depends on the size of the whole log.
        others = self.run.version.case_count - len(priority)
        evidence = evidence._replace(floor=np.pad(evidence.floor, (0, others)))
        # As a change to the stored priority, which others keep when a patient is erased.
        change = evidence.priorities(self._by_kind) - evidence.priorities()
        return priority + change[: len(priority)]

    def lessons(self) -> list[Lesson]:
        """Return the kinds of reason that have moved, from the most raised to the most lowered."""
        return self._named(self._by_kind)

    def lessons_of(self, case: int) -> list[Lesson]:
        """Return what the verdicts on one case added to those on the others."""
        others = {key: it for key, it in self._said.items() if key != case}
        return self._named(self._by_kind - self._learn(others))

    def _named(self, changes: NDArray[np.float64]) -> list[Lesson]:
        moved = np.flatnonzero(changes.round(6)).tolist()
        found = (Lesson(self._stored.kinds[kind].title, float(changes[kind])) for kind in moved)
        return sorted(found, key=lambda it: (-it.change, it.title))

    @cached_property
    def _stored(self) -> RankedEvidence:
        return AnomalyResults(self.run).evidence()

    @cached_property
    def _said(self) -> dict[int, float]:
        return {case: mean(_LESSON_OF[kind] for kind in it.kinds) for case, it in self.judged.items()}

    @cached_property
    def _by_kind(self) -> NDArray[np.float64]:
        return self._learn(self._said)

    def _learn(self, said: Mapping[int, float]) -> NDArray[np.float64]:
        cases, kinds = [case for case in said if case in self._deviations], len(self._stored.kinds)
        lessons = np.zeros(kinds + 1)
        if rows := [(place, *row) for place, case in enumerate(cases) for row in self._deviations[case]]:
            case, kind, weight = map(np.array, zip(*rows, strict=True))
            evidence = Evidence(case, kind, weight, np.zeros(len(cases)))
            learnt = evidence.learn({place: said[case] for place, case in enumerate(cases)})
            lessons[: len(learnt)] = learnt
        return lessons[:kinds]

    @cached_property
    def _deviations(self) -> dict[int, list[tuple[int, float]]]:
        """Map each judged case to the kind and the weight of its deviations."""
        evidence, found = self._stored.evidence, self._from_other_runs()
        for case, (rank, _) in self.judged.items():
            if rank and rank <= len(evidence.floor):
                rows = slice(*evidence.case.searchsorted((rank - 1, rank)))
                weights = evidence.weight[rows].tolist()
                # A deviation that is too weak to be among the case's reasons is not what was judged.
                if weights and weights[0] >= evidence.floor[rank - 1]:
                    found[case] = list(zip(evidence.kind[rows].tolist(), weights, strict=True))
        return found

    def _from_other_runs(self) -> dict[int, list[tuple[int, float]]]:
        """Take the reasons of the judged cases that this run lacks from the newest run that has some."""
        if not (absent := [case for case, it in self.judged.items() if not it.rank]):
            return {}
        number = {key_of(*kind): place for place, kind in enumerate(self._stored.kinds)}
        reasons = Reason.objects.filter(score__trace__case__in=absent, surprise__gt=0).order_by("-score__run")
        newest, found = dict[int, int](), defaultdict[int, list[tuple[int, float]]](list)
        for case, run, key, weight in reasons.values_list(
            "score__trace__case", "score__run", "key", "surprise"
        ):
            if newest.setdefault(case, run) == run:
                found[case].append((number.get(key, len(number)), weight))
        return dict(found)


def is_on(run: Run) -> bool:
    """Tell whether verdicts reorder the run's queue."""
    switched_off = ReviewOrder.objects.filter(study=run.study_id, learns=False)
    return AnomalyResults(run).by_priority and not switched_off.exists()


@transaction.atomic
def switch(*, actor: Member, run: Run, learns: bool) -> None:
    """Let verdicts reorder the queues of the run's study, or go back to each run's own order."""
    actor.require(Permission.REVIEW)
    ReviewOrder.objects.update_or_create(study=run.study, defaults={"learns": learns})
    trail.changed(actor, f"Set the review of {run.study} to {'learn from' if learns else 'ignore'} verdicts")
