"""Tells which cases are wrong: those with a link that is no commoner than recording errors would make it.

Each kind of error is played on the cases, which shows the links that it makes. The rate of each kind is then
fitted to the log. Links that errors would make, but that no case has, keep the rates honest: where no other
step is ever missing, a step that a few patients skip is optional.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.pathways.discovery.denoising.coding import Floats
from mining.engines.pathways.discovery.denoising.description import Description
from mining.engines.pathways.discovery.evidence import PairCounts
from mining.engines.pathways.grouping import Flags, Ints, traces_holding
from mining.engines.spans import spans

PLAYED_EVENTS = 80_000  # For each kind of error.
MAX_PLAYED_CASES = 5000
MAX_PLAYS = 50  # Of one case.
FIRST_RATE = 0.04  # Of each kind of error, as a share of cases.
MAX_RATE = 0.3
MIN_LINKS = 3.5  # Errors must show in more links than this. So few may as well be real.
EVENNESS = 5  # The shape of the gamma distribution by which errors favour some places.
REAL_ODDS = 0.03  # That a link is real, before its count is known.
# Errors can make hundreds of links, so some come twice by chance. Keeping a link takes more than fitting it.
KEEPING_ODDS = 0.002
RARE_BRANCH_ODDS = 0.5  # If only cases with several rare activities have it.
RARE = 0.05  # As a share of cases.
UNPLAYED = 0.2
ROUNDS = 40
_TINY = 1e-9


def noise_in(description: Description, trusted: Ints) -> tuple[Ints, Flags]:
    """Return how many of each trace's links are noise, and whether it has two steps in an order that may be.

    Such steps are parallel in the description, but perhaps only because errors swapped them.
    Errors are played on the `trusted` traces.
    """
    description = _without_small_copies(description)
    offsets, links = description.links()
    count, size = description.traces.count, description.counts.size
    trace = np.repeat(np.arange(count), np.diff(offsets))
    pairs = _rare_orders(description)
    links_made, orders_made = _made_by_errors(description.take(trusted), size, pairs)
    seen = traces_holding(links, trace, size)
    possible = np.flatnonzero((seen > 0) | links_made.any(axis=0))
    made = links_made[:, possible] * count
    telling = ~_has_rare_branch(description)[trace]
    seen_telling = traces_holding(links[telling], trace[telling], size)[possible]
    rates, odds = (
        _rates(seen_telling, made, count),
        np.where(seen_telling > 0, KEEPING_ODDS, RARE_BRANCH_ODDS),
    )
    is_noise = np.zeros(size, bool)
    is_noise[possible] = _chance_of_noise(seen[possible], rates @ made, count, odds) > 0.5
    orders = _orders(description, pairs)
    is_swap = _chance_of_noise(orders.sum(axis=0), rates @ orders_made * count, count) > 0.5
    return np.bincount(trace[is_noise[links]], minlength=count), orders @ is_swap


def _without_small_copies(description: Description) -> Description:
    """Give an activity's rare steps back to its main one. They may only gather what errors moved."""
    sizes, step = description.sizes, description.step
    main = np.array([description.main_steps.get(each, 0) for each in description.activity_of.tolist()])
    is_small = (sizes < RARE * sizes[main])[step] & ~_has_rare_branch(description)[description.traces.trace]
    return description.with_steps(np.where(is_small, main[step], step)) if is_small.any() else description


def _has_rare_branch(description: Description) -> Flags:
    """Return the traces with several rare activities. An error adds only one."""
    traces = description.traces
    is_rare = traces_holding(traces.activity, traces.trace) < RARE * traces.count
    rare = traces.where(is_rare[traces.activity])
    return traces_holding(rare.trace, rare.activity, traces.count) > 1


def _chance_of_noise(seen: Ints, mean: Floats, cases: int, odds: Floats | float = REAL_ODDS) -> Floats:
    """A noise link's count is negative binomial around what the errors make. A real one's is log-uniform."""
    counts, place = np.unique(seen, return_inverse=True)
    ways = [math.lgamma(n + EVENNESS) - math.lgamma(n + 1) - math.lgamma(EVENNESS) for n in counts.tolist()]
    if_noise = np.array(ways)[place] + seen * np.log((mean + _TINY) / (mean + EVENNESS))
    if_noise -= EVENNESS * np.log1p(mean / EVENNESS)
    if_real = np.log(odds / (np.maximum(seen, 1) * math.log(cases + 2)))
    return np.where(seen > 0, 1 / (1 + np.exp(np.minimum(if_real - if_noise, 50))), 1)


def _rates(seen: Ints, made: Floats, cases: int) -> Floats:
    """Fit the rates of the errors by expectation-maximisation. `made` is each one's counts at a rate of 1."""
    rates = np.full(len(made), FIRST_RATE)
    for done in range(ROUNDS):
        mean = rates @ made + _TINY
        chance = _chance_of_noise(seen, mean, cases)
        explained = rates[:, None] * made * (chance * seen / mean)
        exposure = made @ (chance * (EVENNESS + seen) / (EVENNESS + mean))
        rates = np.minimum(explained.sum(axis=1) / np.maximum(exposure, _TINY), MAX_RATE)
        if done == ROUNDS // 2 and (explained / np.maximum(seen, 1)).sum() < MIN_LINKS:
            return rates * 0
    return rates


def _made_by_errors(description: Description, size: int, pairs: Ints) -> tuple[Floats, Floats]:
    """Return, for each kind of error, the share of cases to which it adds each link, and each order."""
    traces = description.traces
    count = min(MAX_PLAYED_CASES, max(PLAYED_EVENTS * traces.count // len(traces.event), 200))
    count = min(count, MAX_PLAYS * traces.count)
    original = description.take(np.arange(count) % traces.count)
    before, lacked, links, orders = original.links(), ~_orders(original, pairs), [], []
    for wrong in _with_errors(original):
        links.append(np.zeros(size, np.int64))
        _count_new(*before, *wrong.links(), np.full(size, -1), links[-1])
        orders.append((_orders(wrong, pairs) & lacked).sum(axis=0))
    # An error may make a link that it did not happen to make in play.
    return (np.array(links) + UNPLAYED * np.any(links, axis=0)) / count, np.array(orders) / count


def _rare_orders(description: Description) -> Ints:
    """Return the pairs of parallel steps of which the first nearly always ends before the second starts."""
    counts = PairCounts.of(description.as_traces, description.nesting.steps)
    others = counts.together - counts.before
    pairs = np.argwhere((others > 0) & (others < RARE * counts.together)).tolist()
    parallel = [pair for pair in pairs if description.nesting.are_parallel(*pair)]
    return np.array(parallel, np.int64).reshape(-1, 2).T


def _orders(description: Description, pairs: Ints) -> Flags:
    """Return, for each trace and pair, whether the second step first starts before the first has ended."""
    traces, shape = description.traces, (description.traces.count, description.nesting.steps)
    if not pairs.size:
        return np.zeros((traces.count, 0), bool)
    opens, closes = np.full(shape, np.iinfo(np.int64).max), np.full(shape, np.iinfo(np.int64).min)
    cells = traces.trace[::-1], description.step[::-1]
    opens[cells], closes[cells] = traces.opens[::-1], traces.closes[::-1]
    return opens[:, pairs[1]] < closes[:, pairs[0]]


def _with_errors(original: Description) -> Iterator[Description]:
    """Yield the traces with one error in each, for each kind of error."""
    random, traces = np.random.default_rng(0), original.traces
    begins, lengths, places = traces.offsets[:-1], np.diff(traces.offsets), np.arange(len(traces.event))

    def changed(slots: Ints, step: Ints) -> Description:
        return replace(original, traces=traces.regrouped(slots, traces.trace[slots], traces.count), step=step)

    def anywhere(short: Ints | int = 0) -> Ints:
        return begins + random.integers(np.maximum(lengths - short, 1))

    stretch = random.integers(1, np.maximum(lengths // 3, 1) + 1)
    unfinished = np.minimum(random.geometric(0.5, traces.count), lengths)
    for first, lost in (
        (anywhere(), 1),
        (anywhere(stretch - 1), stretch),
        (begins, stretch),
        (begins + lengths - stretch, stretch),
        (begins + lengths - unfinished, unfinished),
    ):
        kept = np.delete(places, spans(first, lost * (lengths > lost)))
        yield changed(kept, original.step[kept])
    for one, other in ((near := anywhere(1), near + (lengths > 1)), (anywhere(), anywhere())):
        step = original.step.copy()
        step[one], step[other] = step[other], step[one]
        yield changed(places, step)
    at = anywhere()
    common, any_step = (random.choice(each, traces.count) for each in (original.step, original.nesting.steps))
    for extra in (original.step[at], common, any_step):
        wrong = changed(np.insert(places, at, at), np.insert(original.step, at, extra))
        added = at + np.arange(traces.count)
        wrong.traces.closes[added] = wrong.traces.opens[added]
        yield wrong


@kernel
def _count_new(
    offsets: Ints, links: Ints, new_offsets: Ints, new_links: Ints, holder: Ints, made: Ints
) -> None:
    for trace in range(len(offsets) - 1):
        for link in links[offsets[trace] : offsets[trace + 1]]:
            holder[link] = trace
        for link in new_links[new_offsets[trace] : new_offsets[trace + 1]]:
            made[link] += holder[link] != trace
            holder[link] = trace
