"""Short ways to write logs and pathways, and alignment by brute force, sharing no code with the engine's."""

import heapq
from itertools import count, permutations, product

from hypothesis import strategies as st

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.model import Guard, Node, Pathway, Transition, TransitionSource
from mining.engines.time_units import MINUTE


def log_of(*cases):
    """A case is "a b=result c+d e@3-7": a minute apart, `+` for one instant, `@` for an interval."""
    return EventLog.of({str(number): list(_events(case)) for number, case in enumerate(cases)})


def _events(case):
    for minute, group in enumerate(case.split()):
        for word in group.split("+"):
            word, _, times = word.partition("@")
            activity, _, result = word.partition("=")
            start, end = (
                (int(time) * MINUTE for time in times.split("-")) if times else (minute * MINUTE, None)
            )
            yield Event(activity, start, end, result)


def pathway_of(text, **more):
    """Transitions as "start > a; a=yes > b c; b c > end". Digits tell nodes apart; `_` is a junction."""
    numbers, transitions = {"start": 0, "end": 1}, []
    for line in text.split(";"):
        left, right = (side.split() for side in line.split(">"))
        guarded = [word.partition("=")[::2] for word in left]
        sources = [
            TransitionSource(numbers.setdefault(n, len(numbers)), Guard(frozenset([r])) if r else None)
            for n, r in guarded
        ]
        transitions.append(
            Transition(tuple(sources), tuple(numbers.setdefault(n, len(numbers)) for n in right))
        )
    nodes = [Node(name.strip("_0123456789")) if number > 1 else Node() for name, number in numbers.items()]
    return Pathway(tuple(nodes), tuple(transitions), **more)


def events(activities, times=8, lengths=(None, None, 0, 1, 2, 5), results=("", "x", "y")):
    def event(activity, start, length, result):
        return Event(activity, start * MINUTE, None if length is None else (start + length) * MINUTE, result)

    choices = (st.sampled_from(list(each)) for each in (activities, range(times), lengths, results))
    return st.builds(event, *choices)


def cheapest(pathway, case):
    """Tries every order of the events that tie, and fires transitions one at a time."""
    moments = {}
    for number, event in enumerate(case):
        if event.end is not None and event.end > event.start:
            moments.setdefault((event.start, 2, event.end, event.activity, number), []).append(
                [("begin", number)]
            )
            moments.setdefault((event.end, 0, number), []).append([("end", number)])
        else:
            moments.setdefault((event.start, 1), []).append([("begin", number), ("end", number)])
    orders = product(*(permutations(moments[moment]) for moment in sorted(moments)))
    return min(
        _cheapest_in_order(pathway, case, [half for moment in order for halves in moment for half in halves])
        for order in orders
    )


def _cheapest_in_order(pathway, case, halves):
    """A token is (node, "ready"), (node, "running", event) or (node, "done", result); "*" suits any guard."""
    tie_break, settled = count(), set()
    queue = [(0, 0, 0, ((0, "done", "*"),))]
    while queue:
        cost, _, place, tokens = heapq.heappop(queue)
        if place == len(halves) and [token[0] for token in tokens] == [1]:
            return cost
        if (place, tokens) not in settled:
            settled.add((place, tokens))
            for price, step, after in _moves(pathway, case, halves[place : place + 1], list(tokens)):
                heapq.heappush(queue, (cost + price, next(tie_break), place + step, tuple(sorted(after))))
    raise AssertionError("The pathway has no complete run.")


def _moves(pathway, case, coming, tokens):
    def others(*places):
        return [token for place, token in enumerate(tokens) if place not in places]

    ready = [
        (place, t[0]) for place, t in enumerate(tokens) if t[1] == "ready" and _is_free(pathway, t[0], tokens)
    ]
    for place, node in ready:
        yield 1, 0, [*others(place), (node, "done", "*")]
    for transition in pathway.transitions:
        held = [
            [p for p, t in enumerate(tokens) if t[:2] == (node, "done")] for node, _ in transition.sources
        ]
        for places in (places for places in product(*held) if len(set(places)) == len(places)):
            results = [tokens[place][2] for place in places]
            guards = [guard for _, guard in transition.sources]
            wrong = sum(
                bool(g) and r != "*" and not g.admits(r) for g, r in zip(guards, results, strict=True)
            )
            handed = results[0] if len(places) == 1 else "*"
            new = [
                (n, "ready") if pathway.nodes[n].activity else (n, "done", handed) for n in transition.targets
            ]
            yield wrong, 0, others(*places) + new
    for half, number in coming:
        if half == "begin":
            yield 1, 1, tokens
            for place, node in ready:
                if pathway.nodes[node].activity == case[number].activity:
                    yield 0, 1, [*others(place), (node, "running", number)]
        else:
            yield (
                0,
                1,
                [(t[0], "done", case[number].result) if t[1:] == ("running", number) else t for t in tokens],
            )


def _is_free(pathway, node, tokens):
    rivals = [
        run for runs in pathway.protections if any(node in r for r in runs) for run in runs if node not in run
    ]
    idle = [{(run[0], "ready"), (run[-1], "done")} for run in rivals]
    return not any(
        t[0] in run and t[:2] not in ends for run, ends in zip(rivals, idle, strict=True) for t in tokens
    )
