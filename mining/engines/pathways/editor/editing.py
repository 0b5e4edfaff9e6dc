"""Changes to a pathway. Each gives a new one, which may be unsound: check it before it is used."""

from dataclasses import replace

from careweb.errors import Refusal
from mining.engines.pathways.editor.skipping import is_optional
from mining.engines.pathways.junctions import tidied
from mining.engines.pathways.model import (
    END,
    START,
    Background,
    Guard,
    Node,
    Pathway,
    TimeLimit,
    Transition,
    TransitionSource,
)
from mining.engines.pathways.names import renamed
from mining.engines.pathways.soundness import limit_fault


def add_step_before(pathway: Pathway, node: int, activity: str) -> Pathway:
    """Add a step on every way into the node, other than its own loop."""
    pathway, new = _with_node(pathway, activity)
    rerouted = [_into(t, node, new) if t.source_nodes != (node,) else t for t in pathway.transitions]
    return _with(pathway, [*rerouted, _plain(new, node)])


def add_step_after(pathway: Pathway, node: int, activity: str) -> Pathway:
    """Add a step after the node. If the node's result decides the way on, each way gets a copy."""
    transitions = list(pathway.transitions)
    for guard, indices in _by_guard(pathway, node).items():
        pathway, new = _with_node(pathway, activity)
        transitions.append(Transition((TransitionSource(node, guard),), (new,)))
        for index in indices:
            transitions[index] = _from(transitions[index], node, new)
    if len(transitions) == len(pathway.transitions):
        pathway, new = _with_node(pathway, activity)
        transitions.append(_plain(node, new))
    return _with(pathway, transitions)


def add_step_on(pathway: Pathway, index: int, activity: str) -> Pathway:
    pathway, new = _with_node(pathway, activity)
    transitions, old = list(pathway.transitions), pathway.transitions[index]
    transitions[index] = replace(old, targets=(new,))
    return _with(pathway, [*transitions, replace(old, sources=(TransitionSource(new),))])


def add_step_beside(pathway: Pathway, node: int, activity: str) -> Pathway:
    """Add a step in parallel with the node."""
    pathway, new = _with_node(pathway, activity)
    transitions = list(pathway.transitions)
    for index, old in enumerate(transitions):
        if (old.source_nodes, old.targets) != ((node,), (node,)):
            sources = old.sources + (TransitionSource(new),) * old.source_nodes.count(node)
            transitions[index] = replace(
                old, sources=sources, targets=old.targets + (new,) * old.targets.count(node)
            )
    return _with(pathway, transitions)


def allow_step_after(pathway: Pathway, node: int, activity: str) -> Pathway:
    """Add a step as a detour. If the node's result decides the way on, each way gets a copy."""
    if pathway.nodes[node].activity == activity:
        return allow_repeats_after(pathway, node, activity)
    transitions = list(pathway.transitions)
    for guard, indices in _by_guard(pathway, node).items():
        pathway, new = _with_node(pathway, activity)
        pathway, after = _with_node(pathway, "")
        transitions += [Transition((TransitionSource(node, guard),), (target,)) for target in (new, after)]
        transitions.append(_plain(new, after))
        for index in indices:
            transitions[index] = _from(transitions[index], node, after)
    return _with(pathway, transitions)


def allow_repeats_after(pathway: Pathway, node: int, activity: str) -> Pathway:
    """Let an activity come any number of times after the node, in any order with others that may.

    They loop through one junction on each way on. No node is renumbered or removed.
    """
    transitions, ways = list(pathway.transitions), _by_guard(pathway, node)
    repeats = pathway.nodes[node].activity == activity or _plain_ends(node, node) in map(_ends, transitions)
    wanted = [(node, node)] if pathway.nodes[node].activity == activity else []
    for guard, indices in ways.items():
        if (hub := _hub(pathway, node, indices)) is None:
            if pathway.nodes[node].activity == activity:
                continue
            pathway, hub = _with_node(pathway, "")
            transitions.append(Transition((TransitionSource(node, guard),), (hub,)))
            for index in indices:
                transitions[index] = _from(transitions[index], node, hub)
        if activity not in map(pathway.name, [node, *_looping_through(pathway, hub)]):
            pathway, new = _with_node(pathway, activity)
            wanted += [(hub, new), (new, hub)]
        wanted += [(hub, node)] * repeats
    present = {_ends(each) for each in transitions if not each.sources[0].guard}
    added = [_plain(*ends) for ends in wanted if _plain_ends(*ends) not in present]
    return replace(pathway, transitions=(*transitions, *added))


def make_optional(pathway: Pathway, node: int) -> Pathway:
    """Let a step be skipped. Skipping one that decides the way on leaves every way open."""
    if is_optional(pathway, node):
        return pathway
    pathway, before = _with_node(pathway, "")
    transitions = [_into(t, node, before) if node not in t.source_nodes else t for t in pathway.transitions]
    onward = [index for index in pathway.leaving[node] if pathway.transitions[index].targets != (node,)]
    if set(_by_guard(pathway, node)) == {None}:
        pathway, after = _with_node(pathway, "")
        transitions = [_from(t, node, after) if index in onward else t for index, t in enumerate(transitions)]
        transitions += [_plain(node, after), _plain(before, after)]
    else:
        transitions += [replace(_from(transitions[index], node, before), count=0) for index in onward]
    return _with(pathway, [*transitions, _plain(before, node)])


def remove_step(pathway: Pathway, node: int) -> Pathway:
    """Remove a step, so that what led to it leads to what followed it."""
    if node in (START, END):
        raise Refusal("The start and the end cannot be removed.")
    if not pathway.entering[node] or not pathway.leaving[node]:
        return _with(bare := pathway.without([node]), list(bare.transitions))
    kept = [
        _from(t, node, node) for t in pathway.transitions if (t.source_nodes, t.targets) != ((node,), (node,))
    ]
    ins, outs = [t for t in kept if node in t.targets], [t for t in kept if node in t.source_nodes]
    if all(set(t.targets) - {node} for t in ins) and all(set(t.source_nodes) - {node} for t in outs):
        # It was a whole branch, and the fork and join do without it.
        kept = [
            replace(
                t,
                sources=tuple(s for s in t.sources if s.node != node),
                targets=tuple(n for n in t.targets if n != node),
            )
            for t in kept
        ]
    runs = [
        tuple(filter(None, (tuple(n for n in run if n != node) for run in runs)))
        for runs in pathway.protections
    ]
    protections = tuple(each for each in runs if len(each) > 1)
    return _with(replace(_with_activity(pathway, node, Node()), protections=protections), kept)


def rename_step(pathway: Pathway, node: int, activity: str) -> Pathway:
    """Rename a step. Time limits and background care follow the name, unless another step keeps it."""
    old = pathway.name(node)
    pathway = _with_activity(pathway, node, replace(pathway.nodes[node], activity=activity))
    return pathway if old in pathway.activities else renamed(pathway, {old: activity})


def add_transition(pathway: Pathway, sources: list[int], targets: list[int], guard: Guard | None) -> Pathway:
    if guard and (len(sources) > 1 or sources == [START]):
        raise Refusal(
            "A guard needs the result of one step. Add the transition first, then guard it from its arrow."
        )
    added = Transition(tuple(TransitionSource(node, guard) for node in sources), tuple(targets))
    return _with(pathway, [*pathway.transitions, added])


def remove_transition(pathway: Pathway, index: int) -> Pathway:
    return _with(pathway, [t for place, t in enumerate(pathway.transitions) if place != index])


def set_guards(pathway: Pathway, index: int, guards: list[Guard | None]) -> Pathway:
    """Set a guard for each of the transition's sources."""
    transitions = list(pathway.transitions)
    transitions[index] = replace(
        transitions[index], sources=tuple(map(TransitionSource, transitions[index].source_nodes, guards))
    )
    return _with(pathway, transitions)


def set_times(pathway: Pathway, node: int, wait: int, duration: int) -> Pathway:
    """Set the medians that simulation draws a step's times around."""
    return _with_activity(pathway, node, replace(pathway.nodes[node], wait=wait, duration=duration))


def set_limit(pathway: Pathway, limit: TimeLimit) -> Pathway:
    if fault := limit_fault(pathway, limit):
        raise Refusal(fault)
    others = [old for old in pathway.limits if (old.after, old.activity) != (limit.after, limit.activity)]
    return replace(pathway, limits=(*others, limit))


def remove_limit(pathway: Pathway, index: int) -> Pathway:
    return replace(pathway, limits=pathway.limits[:index] + pathway.limits[index + 1 :])


def add_background(pathway: Pathway, activity: str) -> Pathway:
    """Allow an activity at any time, however often."""
    anytime = [care for care in pathway.background if not (care.after or care.before)]
    names = dict.fromkeys([*(name for care in anytime for name in care.activities), activity])
    bounded = (care for care in pathway.background if care not in anytime)
    return replace(pathway, background=(*bounded, Background(tuple(names))))


def remove_background(pathway: Pathway, index: int) -> Pathway:
    return replace(pathway, background=pathway.background[:index] + pathway.background[index + 1 :])


def protect(pathway: Pathway, steps: list[int]) -> Pathway:
    """Forbid these steps to overlap. Those that directly follow one another form one section."""
    runs: list[tuple[int, ...]] = [(step,) for step in steps]
    while pair := next(((a, b) for a in runs for b in runs if a != b and pathway.is_unbranched(a + b)), None):
        runs = [run for run in runs if run not in pair] + [pair[0] + pair[1]]
    if len(runs) < 2:
        raise Refusal("Choose steps from at least two parallel branches.")
    return replace(pathway, protections=(*pathway.protections, tuple(runs)))


def remove_protection(pathway: Pathway, index: int) -> Pathway:
    return replace(pathway, protections=pathway.protections[:index] + pathway.protections[index + 1 :])


def _by_guard(pathway: Pathway, node: int) -> dict[Guard | None, list[int]]:
    """Return the ways on from a node by their guard, other than its own loop."""
    found: dict[Guard | None, list[int]] = {}
    for index in pathway.leaving[node]:
        transition = pathway.transitions[index]
        if (transition.source_nodes, transition.targets) != ((node,), (node,)):
            found.setdefault(transition.sources[transition.source_nodes.index(node)].guard, []).append(index)
    return found


def _looping_through(pathway: Pathway, junction: int) -> list[int]:
    """Return the steps that come from the junction alone, and lead straight back to it."""
    return [
        step
        for step in pathway.adjacent(junction)
        if pathway.nodes[step].activity
        and all(set(pathway.adjacent(step, backwards)) - {step} == {junction} for backwards in (True, False))
    ]


def _hub(pathway: Pathway, node: int, way: list[int]) -> int | None:
    """Return the junction that this way leads to, if nothing else does but steps that loop through it."""
    hub, *others = (target for index in way for target in pathway.transitions[index].targets)
    if others or not pathway.routes_only(hub) or not (looping := _looping_through(pathway, hub)):
        return None
    entering = (pathway.transitions[index] for index in pathway.entering[hub])
    is_own = all(
        _ends(each) in [_plain_ends(source, hub) for source in (node, *looping)] for each in entering
    )
    return hub if is_own else None


def _ends(transition: Transition) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return transition.source_nodes, transition.targets


def _plain_ends(source: int, target: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return (source,), (target,)


def _with_node(pathway: Pathway, activity: str) -> tuple[Pathway, int]:
    """Add a node, with the times and results of a step of the same activity if there is one."""
    alike = next((node for node in pathway.nodes if activity and node.activity == activity), Node(activity))
    return replace(pathway, nodes=(*pathway.nodes, replace(alike, count=0))), len(pathway.nodes)


def _with_activity(pathway: Pathway, index: int, node: Node) -> Pathway:
    return replace(pathway, nodes=(*pathway.nodes[:index], node, *pathway.nodes[index + 1 :]))


def _with(pathway: Pathway, transitions: list[Transition]) -> Pathway:
    limits = tuple(x for x in pathway.limits if {x.after, x.activity} <= set(pathway.activities))
    return tidied(replace(pathway, transitions=tuple(transitions), limits=limits))


def _plain(source: int, target: int) -> Transition:
    return Transition((TransitionSource(source),), (target,))


def _into(transition: Transition, old: int, new: int) -> Transition:
    return replace(transition, targets=tuple(new if node == old else node for node in transition.targets))


def _from(transition: Transition, old: int, new: int) -> Transition:
    """Return the transition with another source, and without the guard that was on `old`."""
    return replace(
        transition, sources=tuple(TransitionSource(new) if s.node == old else s for s in transition.sources)
    )
