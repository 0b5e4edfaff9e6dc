"""Aligns a log's distinct cases in batches, which threads and a site's workers share."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.blocks import Arrays, Blocks, in_blocks
from mining.engines.pathways.conformance.aligner import Aligner, Cases, Label, Routes, Step
from mining.engines.pathways.document import from_document, to_document
from mining.engines.pathways.grouping import Ints, changes
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import Pathway
from mining.engines.progress import Progress

# An item weighs as much as the items that it ties with, and a case this much besides.
BATCH_WEIGHT, CASE_WEIGHT = 100_000, 80
STAGE = "Aligning cases with the pathway"


@dataclass(frozen=True)
class Batches(Blocks):
    document: str  # The pathway and the labels, in JSON.
    cases: Cases
    bounds: Ints
    effort: int

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def compute(self, number: int) -> Arrays:
        try:
            aligner = self._idle.pop()
        except IndexError:
            pathway, labels = self._read
            aligner = Aligner(Machine(pathway), labels, self.effort)
        offsets = self.cases.offsets[self.bounds[number] : self.bounds[number + 1] + 1]
        part = slice(offsets[0], offsets[-1])
        routes, steps = aligner.align(
            Cases(self.cases.label[part], self.cases.group_end[part], offsets - offsets[0])
        )
        self._idle.append(aligner)
        return np.array(aligner.shortest_run), np.frombuffer(json.dumps(steps).encode(), np.uint8), *routes

    @cached_property
    def _idle(self) -> list[Aligner]:
        """Each keeps the moves that it has listed, which saves time and changes no result."""
        return []

    @cached_property
    def _read(self) -> tuple[Pathway, list[Label]]:
        document, labels = json.loads(self.document)
        return from_document(document), list(map(Label._make, labels))


def solve(
    machine: Machine, labels: list[Label], cases: Cases, effort: int, progress: Progress
) -> tuple[Routes, list[Step], int]:
    """The routes, the steps that they name, and the cost of the pathway's shortest run."""
    place = np.arange(len(cases.label)) - np.repeat(cases.offsets[:-1], np.diff(cases.offsets))
    before = np.append(0, np.cumsum(cases.group_end - place))[cases.offsets[:-1]]
    batch = (before + CASE_WEIGHT * np.arange(len(before))) // BATCH_WEIGHT
    if not batch.any():
        progress(0, STAGE)
        aligner = Aligner(machine, labels, effort)
        return *aligner.align(cases), aligner.shortest_run
    bounds = np.append(np.flatnonzero(changes(batch)), len(batch))
    work = Batches(json.dumps([to_document(machine.pathway), labels]), cases, bounds, effort)
    numbers: dict[Step, int] = {}
    parts = []
    for shortest_run, listed, *columns in in_blocks(work, progress, STAGE):  # noqa: B007
        steps = (
            Step(node, tuple(fired), tuple(map(tuple, broken)))
            for node, fired, broken in json.loads(listed.tobytes())
        )
        routes, number = Routes(*columns), [numbers.setdefault(step, len(numbers)) for step in steps]
        parts.append(routes._replace(step=np.array(number, np.int64)[routes.step]))
    return Routes(*map(np.concatenate, zip(*parts, strict=True))), list(numbers), int(shortest_run)
