"""The figures of a large log, in bounded memory.

Cases that a pathway cannot tell apart take the same route through it. So only one of each class is aligned,
a block of them at a time, and the others take its route with their own events and times.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel, view_kernel
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.passages import BOUND, NOWHERE
from mining.engines.pathways.conformance.usage import Arrow, ArrowKey, Coverage, Figures, Usage, key_of
from mining.engines.pathways.grouping import Flags, Ints, distinct_sequences, offsets_of, ranks
from mining.engines.pathways.model import Guard, Pathway
from mining.engines.progress import Progress, part_of, silent
from mining.engines.spans import spans

Value = TypeVar("Value", bound=np.generic)

BLOCK_EVENTS = 500_000


class BlockUsage(Figures):
    """The figures that `Usage` gives, for the steps and for these arrows."""

    def __init__(
        self, pathway: Pathway, log: EventLog, arrows: Sequence[Arrow], progress: Progress = silent
    ) -> None:
        super().__init__(pathway, log)
        self._class, examples = _classes(pathway, log)
        lengths = log.lengths[examples]
        # What follows is of the examples. An event that is pointed to is given by its place in its case.
        self._offsets = np.append(0, np.cumsum(lengths))
        self._step, self._behind = np.empty((2, self._offsets[-1]), np.int64)
        self._goes_on = np.empty(self._offsets[-1], bool)
        self._optimal, self._fits, self._fits_but_for_repeats = np.empty((3, len(examples)), bool)
        self._matched, self._background = np.empty((2, len(examples)), np.int64)
        self._ends: dict[ArrowKey, list[Ints]] = defaultdict(list)
        firsts = np.flatnonzero(np.diff(self._offsets[:-1] // BLOCK_EVENTS, prepend=-1)).tolist()
        for done, block in enumerate(map(slice, firsts, [*firsts[1:], len(examples)])):
            share = part_of(progress, done / len(firsts), (done + 1) / len(firsts))
            self._add(block, Usage(align(pathway, log.take(examples[block]), share)), arrows)
        self._links = (
            self._in_log(self._of_events(self._behind), log.case_of_event),
            self._of_events(self._goes_on),
        )
        self._step_of_event = self._of_events(self._step)

    def _add(self, block: slice, usage: Usage, arrows: Sequence[Arrow]) -> None:
        log, alignments = usage.log, usage.alignments
        events = slice(self._offsets[block.start], self._offsets[block.stop])
        place = np.append(np.arange(log.event_count) - log.offsets[log.case_of_event], [BOUND, NOWHERE])
        behind, self._goes_on[events] = usage.links
        self._step[events], self._behind[events] = usage.step_of_event, place[behind]
        self._optimal[block], self._fits[block] = alignments.optimal, alignments.fits
        self._fits_but_for_repeats[block] = usage.fits_but_for_repeats
        self._matched[block] = np.bincount(alignments.case, alignments.event >= 0, log.case_count)
        self._background[block] = np.bincount(log.case_of_event, alignments.is_background, log.case_count)
        for key, arrow in {key_of(arrow): arrow for arrow in arrows}.items():
            behind, ahead, case = usage.ends_of(arrow)
            self._ends[key].append(np.array([place[behind], place[ahead], case + block.start], np.int32))

    @property
    def coverage(self) -> Coverage:
        columns, log = (self._fits, self._matched, self._background), self.log
        fitting, matched, background = (int(it[self._class].sum()) for it in columns)
        judged = log.event_count - background
        return Coverage(fitting, log.case_count, matched, judged, bool(self._optimal.all()), background)

    @property
    def optimal(self) -> Flags:
        return self._optimal[self._class]

    @property
    def fits_but_for_repeats(self) -> Flags:
        return self._fits_but_for_repeats[self._class]

    @property
    def step_of_event(self) -> Ints:
        return self._step_of_event

    @property
    def links(self) -> tuple[Ints, Flags]:
        return self._links

    def ends_of(self, arrow: Arrow) -> tuple[Ints, Ints, Ints]:
        behind, ahead, example = np.concatenate(self._ends[key_of(arrow)], axis=1)
        offsets = offsets_of(example, len(self._matched))
        counts = np.diff(offsets)[self._class]
        cases = np.flatnonzero(counts)
        rows, cases = spans(offsets[self._class[cases]], counts[cases]), np.repeat(cases, counts[cases])
        return (
            self._in_log(behind[rows].astype(np.int64), cases),
            self._in_log(ahead[rows].astype(np.int64), cases),
            cases,
        )

    def _of_events(self, values: NDArray[Value]) -> NDArray[Value]:
        """Give each event of the log the value that its counterpart has in its class's example."""
        spread = np.empty(self.log.event_count, values.dtype)
        _spread(values, self._offsets, self._class, spread)
        return spread

    def _in_log(self, places: Ints, cases: Ints) -> Ints:
        """Turn places in these cases into events, in the same array. BOUND and NOWHERE stay as they are."""
        _add_offsets(places, cases, self.log.offsets)
        return places


def _classes(pathway: Pathway, log: EventLog) -> tuple[Ints, Ints]:
    """Return each case's class, and an example of each class.

    Those with the same activities are numbered together, so that a block's search need be made only once.
    """
    variant, _ = distinct_sequences(log.activity.codes.astype(np.int64), log.offsets)
    if log.has_dates:  # Then the days matter too, and not only the order.
        kind = examples = np.arange(log.case_count)
    else:
        labels = _labels(pathway, log)
        _add_order(log.offsets, log.start, log.finish, 2 * int(log.lengths.max()), labels)
        kind, examples = distinct_sequences(labels, log.offsets)
    order = np.argsort(variant[examples], kind="stable")
    return np.argsort(order)[kind], examples[order]


def _labels(pathway: Pathway, log: EventLog) -> Ints:
    """Number the events by their activity, and by which of the guards after it their results pass."""
    guards: dict[str, set[Guard]] = defaultdict(set)
    for node, guard in (source for each in pathway.transitions for source in each.sources):
        if guard:
            for step in pathway.steps_behind([node]):
                guards[pathway.name(step)].add(guard)
    labels, results = log.activity.codes.astype(np.int64), ["", *log.result.names]
    numbers: dict[tuple[object, ...], int] = {}
    for code, name in enumerate(log.activity.names):
        if name in guards:
            events = np.flatnonzero(log.activity.codes == code)
            distinct, which = ranks(log.result.codes[events] + 1)
            kinds = (
                (code, it > 0, *(guard.admits(results[it]) for guard in guards[name]))
                for it in distinct.tolist()
            )
            number = np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds], np.int64)
            labels[events] = len(log.activity.names) + number[which]
    return labels


@kernel
def _add_order(offsets: Ints, start: Ints, finish: Ints, width: int, labels: Ints) -> None:
    """Add to each event's label the ranks of its start and its finish among its case's times."""
    for case in range(len(offsets) - 1):
        begin, end = offsets[case], offsets[case + 1]
        has_intervals, rank = False, 0
        for event in range(begin, end):
            has_intervals |= finish[event] > start[event]
        if has_intervals:
            times = np.sort(np.concatenate((start[begin:end], finish[begin:end])))
            for event in range(begin, end):
                opens, closes = np.searchsorted(times, start[event]), np.searchsorted(times, finish[event])
                labels[event] = (labels[event] * width + opens) * width + closes
        else:
            for event in range(begin, end):
                rank = rank if event > begin and start[event] == start[event - 1] else 2 * (event - begin)
                labels[event] = (labels[event] * width + rank) * width + rank


@view_kernel
def _spread(values: NDArray[Value], offsets: Ints, classes: Ints, spread: NDArray[Value]) -> None:
    event = 0
    for own in classes:
        for place in range(offsets[own], offsets[own + 1]):
            spread[event] = values[place]
            event += 1


@view_kernel
def _add_offsets(places: Ints, cases: Ints, offsets: Ints) -> None:
    for row in range(len(places)):
        places[row] += offsets[cases[row]] * (places[row] >= 0)
