"""PALIA: from a log to the pathway that its cases follow."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
from pydantic import field_validator

from careweb.errors import Refusal
from mining.engines.logs.activities.counts import events_by_name
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.series import is_later_reading
from mining.engines.parameters import InvalidParameter, Parameters, parameter
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.background import BackgroundCare
from mining.engines.pathways.discovery.concurrency import Branch, find_branches
from mining.engines.pathways.discovery.construction import Plan, construct
from mining.engines.pathways.discovery.evidence import COMMON
from mining.engines.pathways.discovery.guards import ResultColumn
from mining.engines.pathways.discovery.landmarks import Landmarks
from mining.engines.pathways.discovery.sampling import sample_of
from mining.engines.pathways.discovery.stages import MERGES, nodes_by_merging
from mining.engines.pathways.grouping import Flags, Ints, changes, traces_holding
from mining.engines.pathways.model import BLANK, Background, Pathway
from mining.engines.pathways.traces import Traces, copy_numbers

_PAIRED = ("concurrent", "sequential")
EASY_COPIES = 3  # The overlapping instances that a case may have, and be sure to be aligned.
STRAYING = 0.02  # In a simplified view, this share of cases may have background care out of its bounds.


class PathwayParameters(Parameters):
    merging: Literal["strict", "literal", "activity"] = parameter(
        "strict",
        "Merging",
        "How readily the full pathway treats two occurrences of an activity as one step.",
        choices={
            "strict": "When they share a neighbouring step",
            "literal": "Only when all that follows is the same (the paper's rule)",
            "activity": "Always: one step for each activity",
        },
        advanced=True,
    )
    concurrent: tuple[str, ...] = parameter(
        (),
        "Parallel pairs",
        "Activities known to run in parallel, each pair as: ECG | Chest X-ray",
        advanced=True,
    )
    sequential: tuple[str, ...] = parameter(
        (), "Pairs that are not parallel", "Activities to keep in one branch, as: Triage | ECG", advanced=True
    )
    cuts: tuple[str, ...] = parameter(
        (),
        "Cut points",
        "Thresholds for numeric results, as: CRP = 10 100. Those of other activities are learned.",
        advanced=True,
    )

    @field_validator("concurrent", "sequential")
    @classmethod
    def _are_pairs(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        for text in texts:
            _pair(text)
        return texts

    @field_validator("cuts")
    @classmethod
    def _are_cuts(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        for text in texts:
            _cuts(text)
        return texts

    @property
    def named(self) -> dict[str, list[str]]:
        """The activities that each field names."""
        named = {field: [name for text in getattr(self, field) for name in _pair(text)] for field in _PAIRED}
        return named | {"cuts": [_cuts(text)[0] for text in self.cuts]}

    def check_names(self, activities: Collection[str]) -> None:
        for field, names in self.named.items():
            if unknown := [name for name in names if name not in activities]:
                raise InvalidParameter(
                    field, f"The log has no activity called “{unknown[0]}”. Check its spelling."
                )
        if {frozenset(_pair(t)) for t in self.concurrent} & {frozenset(_pair(t)) for t in self.sequential}:
            raise InvalidParameter("sequential", "A pair is named both as parallel and as not. Remove one.")


def infer(log: EventLog, parameters: PathwayParameters | None = None) -> Pathway:
    """Discover the full pathway, which every case of the log fits."""
    return Miner(log, parameters or PathwayParameters()).full


class Miner:
    """A log made ready for inference, whether of the full pathway or of simplified views.

    Views keep the `key_steps` and `stay_ends` with far fewer patients than other steps need.
    """

    def __init__(
        self,
        log: EventLog,
        parameters: PathwayParameters,
        key_steps: Collection[str] = (),
        stay_ends: Collection[str] = (),
    ) -> None:
        if not log.event_count:
            raise Refusal(
                "There are no events to infer a pathway from. Choose a log or cohort with some cases."
            )
        self.log, self.parameters = log, parameters
        self.landmarks = Landmarks(log, key_steps, stay_ends)
        parameters.check_names(log.activity.names)
        code = log.activity.names.index
        self.declared, self.forbidden = (
            [(code(first), code(second)) for first, second in map(_pair, getattr(parameters, field))]
            for field in _PAIRED
        )
        self._named, self._whole_log = (key_steps, stay_ends), log

    def of_sample(self) -> "Miner":
        """Return a miner of a bounded sample, or this one if the log is small enough."""
        if (sample := sample_of(self.log)) is self.log:
            return self
        miner = Miner(sample, self.parameters, *self._named)
        miner._whole_log = self.log
        return miner

    @cached_property
    def results(self) -> ResultColumn:
        return ResultColumn(self.log, dict(map(_cuts, self.parameters.cuts)))

    @cached_property
    def full(self) -> Pathway:
        """The pathway that every case fits.

        Overlapping instances of an activity can be dealt to its branches in too many ways to find the one
        that fits. If a case is like that, the repeats of such activities become background care.
        """
        merging, traces, log = self.parameters.merging, self.traces, self.log
        plan = Plan(partial(nodes_by_merging, merges=MERGES[merging]), None, merging != "activity")
        pathway, is_copy = self.build(plan), copy_numbers(traces) > 0
        copies = np.bincount(traces.trace[is_copy], minlength=traces.count)
        hardest = np.argsort(-copies, kind="stable")[: np.count_nonzero(copies > EASY_COPIES)]
        batches = filter(len, np.split(hardest, 2 ** np.arange(len(hardest).bit_length())))
        if all(align(pathway, log.take(cases), effort=1).fits.all() for cases in batches):
            return pathway
        names = [log.activity.names[code] for code in np.unique(traces.activity[is_copy])]
        pathway = self._built(plan, traces.where(~is_later_reading(log, set(names))[traces.event]), 0)
        return replace(pathway, background=(*pathway.background, Background(tuple(names))))

    def build(self, plan: Plan, activities: Flags | None = None, min_share: float = 0) -> Pathway:
        traces = self.traces if activities is None else self.traces.where(activities[self.traces.activity])
        return self._built(plan, traces, min_share)

    def _built(self, plan: Plan, traces: Traces, min_share: float) -> Pathway:
        if not len(traces.event):
            return self.with_background(BLANK, plan)
        root = find_branches(traces, self.declared, self.forbidden, min_share=min_share)
        if changes(traces.trace, traces.opens, traces.closes).all():
            return self.with_background(construct(self.log, traces, root, self.results, plan), plan)
        pathway = construct(self.log, self.with_ties_as_in(root, traces), root, self.results, plan)
        return self.with_background(self.with_tie_order(pathway, root), plan)

    def with_background(self, pathway: Pathway, plan: Plan) -> Pathway:
        tolerance = STRAYING if plan.pruning else 0
        return replace(pathway, background=self.background.beside(pathway.activities, tolerance))

    def with_ties_as_in(self, root: Branch, traces: Traces) -> Traces:
        rank = np.arange(len(self.log.activity.names)) + len(self.log.activity.names)
        rank[root.activities] = np.arange(len(root.activities))
        return traces.with_ties_by(rank)

    def with_tie_order(self, pathway: Pathway, root: Branch) -> Pathway:
        names = (self.log.activity.names[code] for code in root.activities)
        return replace(pathway, tie_order=tuple(name for name in names if name in pathway.activities))

    @cached_property
    def usual_branches(self) -> Branch:
        """The parallel sections that do not rest on rare crossings."""
        return find_branches(self.traces, self.declared, self.forbidden, min_share=COMMON)

    @cached_property
    def patients_by_activity(self) -> Ints:
        return traces_holding(self.traces.activity, self.traces.trace, len(self.log.activity.names))

    @cached_property
    def background(self) -> BackgroundCare:
        named = {name for names in self.parameters.named.values() for name in names}
        in_use = events_by_name(self._whole_log.activity) > 0
        return BackgroundCare(self.log, self.landmarks, named, in_use)

    @property
    def traces(self) -> Traces:
        """The events that are steps."""
        return self.background.traces


def _pair(text: str) -> tuple[str, str]:
    first, _, second = (part.strip() for part in text.partition("|"))
    if not first or not second or first == second:
        raise ValueError(f"“{text}” is not two activities. Write them as: ECG | Chest X-ray")
    return first, second


def _cuts(text: str) -> tuple[str, list[float]]:
    activity, _, listed = text.rpartition("=")
    try:
        numbers = [float(number) for number in listed.split()]
    except ValueError:
        numbers = []
    if not activity.strip() or not numbers or not all(map(math.isfinite, numbers)):
        raise ValueError(f"“{text}” is not an activity with its cut points. Write them as: CRP = 10 100")
    return activity.strip(), numbers
