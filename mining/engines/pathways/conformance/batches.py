"""Alignment of a log's distinct cases in batches, which threads and a site's workers share."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.blocks import Arrays, Blocks, in_blocks
from mining.engines.pathways.conformance.aligner import (
    AlignedMove,
    Aligner,
    ItemLabel,
    ItemSequences,
    Solutions,
)
from mining.engines.pathways.document import from_document, to_document
from mining.engines.pathways.grouping import Ints, changes
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import Pathway
from mining.engines.progress import Progress

# An item weighs as much as the items that it ties with, and a case this much besides.
BATCH_WEIGHT, CASE_WEIGHT = 100_000, 80
STAGE = "Aligning cases with the pathway"


@dataclass(frozen=True)
class AlignmentBatches(Blocks):
    document: str  # The pathway and the labels, in JSON.
    cases: ItemSequences
    bounds: Ints
    effort: int

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def compute(self, number: int) -> Arrays:
        try:
            aligner = self._idle.pop()
        except IndexError:
            pathway, labels = self._parsed
            aligner = Aligner(Machine(pathway), labels, self.effort)
        offsets = self.cases.offsets[self.bounds[number] : self.bounds[number + 1] + 1]
        part = slice(offsets[0], offsets[-1])
        solutions, moves = aligner.align(
            ItemSequences(self.cases.label[part], self.cases.group_end[part], offsets - offsets[0])
        )
        self._idle.append(aligner)
        return np.array(aligner.shortest_run), np.frombuffer(json.dumps(moves).encode(), np.uint8), *solutions

    @cached_property
    def _idle(self) -> list[Aligner]:
        """Return the aligners not in use. Reusing one saves time and changes no result."""
        return []

    @cached_property
    def _parsed(self) -> tuple[Pathway, list[ItemLabel]]:
        document, labels = json.loads(self.document)
        return from_document(document), list(map(ItemLabel._make, labels))


def solve(
    machine: Machine, labels: list[ItemLabel], cases: ItemSequences, effort: int, progress: Progress
) -> tuple[Solutions, list[AlignedMove], int]:
    """Return the cases' alignments, the moves that they name, and the cost of the pathway's shortest run."""
    place = np.arange(len(cases.label)) - np.repeat(cases.offsets[:-1], np.diff(cases.offsets))
    before = np.append(0, np.cumsum(cases.group_end - place))[cases.offsets[:-1]]
    batch = (before + CASE_WEIGHT * np.arange(len(before))) // BATCH_WEIGHT
    if not batch.any():
        progress(0, STAGE)
        aligner = Aligner(machine, labels, effort)
        return *aligner.align(cases), aligner.shortest_run
    bounds = np.append(np.flatnonzero(changes(batch)), len(batch))
    work = AlignmentBatches(json.dumps([to_document(machine.pathway), labels]), cases, bounds, effort)
    numbers: dict[AlignedMove, int] = {}
    parts = []
    for shortest_run, listed, *columns in in_blocks(work, progress, STAGE):  # noqa: B007
        moves = (
            AlignedMove(node, tuple(fired), tuple(map(tuple, broken)))
            for node, fired, broken in json.loads(listed.tobytes())
        )
        solutions, number = Solutions(*columns), [numbers.setdefault(move, len(numbers)) for move in moves]
        parts.append(solutions._replace(move=np.array(number, np.int64)[solutions.move]))
    return Solutions(*map(np.concatenate, zip(*parts, strict=True))), list(numbers), int(shortest_run)
