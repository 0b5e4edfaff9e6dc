"""Rewrites a net without inhibitor and reset arcs, since a pathway cannot test that a token is absent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from mining.engines.graphs import reachable
from mining.engines.pathways.formats.net import Firing, Marking, Net, NetTransition, check_arcs, explored

MAX_STATES = 2000
MAX_WORK = 2_000_000  # Markings, over all states.

Graph = dict[Marking, list[Firing]]


def plain_net(net: Net) -> Net:
    """Return a net that allows the same orders of steps. If none is found, its notes say so."""
    if all(transition.is_plain for transition in net.transitions):
        return net
    check_arcs(sum(len(each.unless) + len(each.clears) for each in net.transitions))
    if graph := explored(net := _without_detours(net)):
        variants = _variants(net, graph)
        if not (inexact := _premature(net, graph, variants)):
            return _with_variants(net, variants)
        if machine := _state_machine(net):
            note = (
                f"A pathway has nothing like {_origins(inexact)}, so the orders of steps that the file "
                "allows are spelled out one by one. Steps that overlap in time will count as deviations."
            )
            return replace(machine, notes=[*machine.notes, note])
    causes = _origins(each for each in net.transitions if not each.is_plain)
    note = (
        f"The effect of {causes} on other branches is left out, since the model has too many states to work "
        "it out, or no way to finish. The pathway may therefore allow other orders than the file does."
    )
    loose = {index: [each.takes] for index, each in enumerate(net.transitions)}
    gathering = [
        NetTransition(each.takes + each.gives, each.gives) for each in net.transitions if each.closes
    ]
    return replace(
        net, transitions=_with_variants(net, loose).transitions + gathering, notes=[*net.notes, note]
    )


def _origins(transitions: Iterable[NetTransition]) -> str:
    return " or ".join(list(dict.fromkeys(each.origin for each in transitions))[:5])


def _variants(net: Net, graph: Graph) -> dict[int, set[Marking]]:
    """Return the sets of tokens that each transition with such arcs ever removes."""
    variants = defaultdict(set)
    for firings in graph.values():
        for index, taken, _ in firings:
            if not net.transitions[index].is_plain:
                variants[index].add(taken)
    return variants


def _premature(net: Net, graph: Graph, variants: dict[int, set[Marking]]) -> list[NetTransition]:
    """Return the transitions whose plain variants could fire where they themselves could not."""
    holding = defaultdict(list)
    for current in graph:
        for place in {"", *current}:
            holding[place].append(current)
    return [
        net.transitions[index]
        for index, alike in variants.items()
        if any(
            Counter(taken) <= (tokens := Counter(current))
            and net.transitions[index].taken_from(tokens) != taken
            for taken in alike
            for current in min((holding[place] for place in taken), key=len, default=holding[""])
        )
    ]


def _with_variants(net: Net, variants: Mapping[int, Iterable[Marking]]) -> Net:
    """One that never fires is left out. But a diagram that never finishes keeps its end, to be mended."""
    closed = {net.transitions[index].gives for index in variants}
    transitions = [
        replace(each, takes=takes, unless=frozenset(), clears=frozenset())
        for index, each in enumerate(net.transitions)
        for takes in sorted(
            variants.get(index, [each.takes] * (each.is_plain or (each.closes and each.gives not in closed)))
        )
    ]
    return replace(net, transitions=list(dict.fromkeys(transitions)))


def _without_detours(net: Net) -> Net:
    """Fuse the places at the ends of a silent move that nothing can observe, to leave fewer markings."""
    takers = Counter(place for each in net.transitions for place in each.takes)
    takers.update(place for ends in (net.initial, *net.finals) for place in ends)
    observers = defaultdict(list)
    for index, each in enumerate(net.transitions):
        for sort, places in enumerate((each.unless, each.clears)):
            for place in places:
                observers[place].append((index, sort))
    fused: dict[str, str] = {}

    def last(place: str) -> str:
        while place in fused:
            place = fused[place]
        return place

    kept = []
    for each in net.transitions:
        is_move = each.is_plain and not each.activity and not each.condition
        if is_move and len(each.takes) == len(each.gives) == 1:
            source, target = each.takes[0], last(each.gives[0])
            if source != target and takers[source] == 1 and observers[source] == observers[target]:
                fused[source] = target
                continue
        kept.append(each)
    return replace(net, transitions=[replace(each, gives=tuple(map(last, each.gives))) for each in kept])


def _state_machine(net: Net) -> Net | None:
    """Return the smallest deterministic automaton of the net's complete runs, as a net with one token."""
    if not (graph := explored(net, every_order=True)):
        return None
    before = defaultdict(list)
    for current, firings in graph.items():
        for firing in firings:
            before[firing.after].append(current)
    finishing = set(reachable((final for final in net.finals if final in graph), before.__getitem__))
    if net.initial not in finishing:
        return None

    def onward(current: Marking) -> list[tuple[str, Marking]]:
        return [(net.transitions[t].activity, after) for t, _, after in graph[current] if after in finishing]

    def closure(origins: Iterable[Marking]) -> frozenset[Marking]:
        return frozenset(reachable(origins, lambda at: (after for name, after in onward(at) if not name)))

    states = [closure([net.initial])]
    numbers, moves, work = {states[0]: 0}, list[dict[str, int]](), 0
    for state in states:
        targets = defaultdict(list)
        for name, after in (pair for current in state for pair in onward(current) if pair[0]):
            targets[name].append(after)
        moves.append({})
        for name in sorted(targets):
            work += len(target := closure(targets[name]))
            moves[-1][name] = numbers.setdefault(target, len(states))
            if moves[-1][name] == len(states):
                states.append(target)
        if len(states) > MAX_STATES or work > MAX_WORK:
            return None
    is_final = [not state.isdisjoint(net.finals) for state in states]
    block = _equivalent(moves, is_final)
    transitions = dict.fromkeys(
        NetTransition((str(block[state]),), (str(block[target]),), name)
        for state, own in enumerate(moves)
        for name, target in own.items()
    )
    finals = sorted({(str(block[state]),) for state in range(len(states)) if is_final[state]})
    notes = list(net.notes)
    if len(finishing) < len(graph):
        notes.append("The model can get stuck. Only its routes that reach the end are kept.")
    if any(each.condition for each in net.transitions):
        notes.append("The conditions on its choices are not checked, so every way is allowed.")
    return replace(
        net, transitions=list(transitions), initial=(str(block[0]),), finals=[*finals], notes=notes
    )


def _equivalent(moves: list[dict[str, int]], is_final: list[bool]) -> list[int]:
    """Number the states so that those with the same future share a number (Moore's algorithm)."""
    block, count = [int(final) for final in is_final], 0
    while len(set(block)) > count:
        count, numbers = len(set(block)), dict[object, int]()
        block = [
            numbers.setdefault((own, *((name, block[to]) for name, to in onward.items())), len(numbers))
            for own, onward in zip(block, moves, strict=True)
        ]
    return block
