"""Random nets and BPMN diagrams, and their languages by brute force, with no code of the engine."""

from collections import Counter
from random import Random

LONGEST = 5
MAX_TOKENS = 7


class Unbounded(Exception):
    pass


def language(initial, moves, is_final):
    """Every word of up to LONGEST steps. `moves` gives (activity or "", tokens) for some tokens."""
    found, known = [("", tuple(sorted(initial)))], {}
    seen = set(found)
    for word, tokens in found:
        if len(tokens) > MAX_TOKENS:
            raise Unbounded
        if tokens not in known:
            known[tokens] = [(name, tuple(sorted(after))) for name, after in moves(list(tokens))]
        for name, after in known[tokens]:
            if len(word + name) <= LONGEST and (word + name, after) not in seen:
                seen.add((word + name, after))
                found.append((word + name, after))
    return {word for word, tokens in found if is_final(list(tokens))}


def without(tokens, taken):
    return list((Counter(tokens) - Counter(taken)).elements())


def pathway_language(pathway):
    def moves(tokens):
        for node, is_done in tokens:
            if not is_done:
                yield pathway.nodes[node].activity, [*without(tokens, [(node, False)]), (node, True)]
        for each in pathway.transitions:
            if Counter(taken := [(node, True) for node in each.source_nodes]) <= Counter(tokens):
                yield "", without(tokens, taken) + [(n, not pathway.nodes[n].activity) for n in each.targets]

    return language([(0, True)], moves, lambda tokens: tokens == [(1, True)])


class RandomNet:
    """Grown from one transition by rules that keep it sound, and then given a few arcs at random."""

    def __init__(self, seed):
        random, self.places = Random(seed), 2
        arcs = [([0], [1])]
        for _ in range(random.randint(2, 6)):
            takes, gives = arcs.pop(random.randrange(len(arcs)))
            a, b, c, d = range(self.places, self.places + 4)
            self.places += 4
            arcs += random.choice(
                [
                    [(takes, [a]), ([a], gives)],
                    [(takes, gives), (takes, gives)],
                    [(takes, [a, b]), ([a], [c]), ([b], [d]), ([c, d], gives)],
                    [(takes, [a]), ([a], [b]), ([b], [a]), ([b], gives)],
                ]
            )
        used = sorted({place for takes, gives in arcs for place in takes + gives})
        self.transitions = [(random.choice(["", "", "", *"abcd"]), [*t], [*g], [], []) for t, g in arcs]
        self.transitions[0] = ("a", *self.transitions[0][1:])
        for _ in range(random.choice([0, 1, 1, 2])):
            giver, taker = random.choice(self.transitions), random.choice(self.transitions)
            if random.random() < 0.5:
                giver[2].append(self.places)
                taker[1].append(self.places)
                self.places += 1
            else:
                random.choice(taker[1:]).append(random.choice(used))
        self.finals = [[1], [random.choice(used)]][: random.choice([1, 1, 1, 2])]

    def language(self):
        def moves(tokens):
            for name, takes, gives, inhibiting, reset in self.transitions:
                if Counter(takes) <= Counter(tokens) and not set(inhibiting) & set(tokens):
                    yield name, [place for place in without(tokens, takes) if place not in reset] + gives

        return language([0], moves, self.finals.__contains__)

    def xml(self):
        parts = ['<place id="p0"><initialMarking><text>1</text></initialMarking></place>']
        parts += [f'<place id="p{place}"/>' for place in range(1, self.places)]
        for at, (name, *sides) in enumerate(self.transitions):
            silent = "" if name else '<toolspecific tool="ProM" activity="$invisible$"/>'
            parts.append(
                f'<transition id="t{at}"><name><text>{name or at}</text></name>{silent}</transition>'
            )
            for sort, places in zip(["normal", "out", "inhibitor", "reset"], sides, strict=True):
                for place, weight in Counter(places).items():
                    ends = (f"t{at}", f"p{place}") if sort == "out" else (f"p{place}", f"t{at}")
                    inscription = f"<inscription><text>{weight}</text></inscription>" * (len(sort) in (3, 6))
                    arctype = f"<arctype><text>{sort.replace('out', 'normal')}</text></arctype>"
                    parts.append(f'<arc source="{ends[0]}" target="{ends[1]}">{inscription}{arctype}</arc>')
        finals = "".join(
            f'<marking><place idref="p{p}"><text>1</text></place></marking>' for (p,) in self.finals
        )
        return f"<pnml><net><page>{''.join(parts)}</page><finalmarkings>{finals}</finalmarkings></net></pnml>"


class RandomDiagram:
    """Nested blocks of gateways, some of which do not match, with early ends and stray arrows."""

    def __init__(self, seed, *, tidy=False):
        self.random, self.tidy = Random(seed), tidy
        self.shapes, self.flows = [], []  # (kind, name, subprocess) and (source, target)
        self._process(None, 3)

    def _shape(self, kind, scope, name=""):
        self.shapes.append((kind, name, scope))
        return len(self.shapes) - 1

    def _process(self, scope, depth):
        start, (first, last) = self._shape("startEvent", scope), self._block(scope, depth)
        task = self._shape("task", scope, self.random.choice("abcd"))
        self.flows += [(start, task), (task, first), (last, self._shape("endEvent", scope))]
        own = [at for at, shape in enumerate(self.shapes) if shape[2] == scope]
        gateways = [at for at in own if self.shapes[at][0].endswith("Gateway")]
        if gateways and not self.tidy and self.random.random() < 0.4:
            self.flows.append((self.random.choice(gateways), self.random.choice(own[1:])))

    def _block(self, scope, depth):
        random = self.random
        kinds = ["task", "task", "sequence", "loop", "subProcess", "exclusive", "parallel", "inclusive"]
        kind = random.choice(kinds[2 * (depth == 3) :]) if depth else "task"
        if kind in ("task", "subProcess"):
            shape = self._shape(kind, scope, random.choice("abcd"))
            if kind == "subProcess":
                self._process(shape, depth - 1)
            return shape, shape
        (a, b), (c, d) = (self._block(scope, random.choice([0, depth - 1])) for _ in range(2))
        if kind == "sequence":
            self.flows.append((b, c))
            return a, d
        if kind == "loop":
            merge, choice = (self._shape("exclusiveGateway", scope) for _ in range(2))
            self.flows += [(merge, a), (b, choice), (choice, c), (d, merge)]
            return merge, choice
        closing = "inclusive" if not self.tidy and random.random() < 0.15 else kind
        split, join = self._shape(f"{kind}Gateway", scope), self._shape(f"{closing}Gateway", scope)
        early = not self.tidy and random.random() < 0.3
        end = self._shape("endEvent", scope, random.choice(["", "", "terminate"])) if early else join
        self.flows += [(split, a), (split, c), (b, join), (d, end)] + [(split, join)] * (
            random.random() < 0.2
        )
        return split, join

    def _is_within(self, shape, scope):
        return (own := self.shapes[shape][2]) == scope or (own is not None and self._is_within(own, scope))

    def _leads_to(self, flow, targets, join):
        found = [flow]
        for each in found:
            if (at := self.flows[each][1]) != join:
                found += [n for n, (source, _) in enumerate(self.flows) if source == at and n not in found]
        return bool(set(found) & set(targets))

    def language(self):
        """A token is ("flow", n), or ("in", n) for a subprocess that is under way."""

        def at(token):
            return self.flows[token[1]][1] if token[0] == "flow" else token[1]

        def leaving(shape):
            return [("flow", n) for n, (source, _) in enumerate(self.flows) if source == shape]

        def subsets(items):
            return [[x for n, x in enumerate(items) if bits >> n & 1] for bits in range(1, 2 ** len(items))]

        def moves(tokens):
            for token in set(tokens):
                shape, rest = at(token), without(tokens, [token])
                kind, name, scope = self.shapes[shape]
                out, into = leaving(shape), [n for n, flow in enumerate(self.flows) if flow[1] == shape]
                filled = [n for n in into if ("flow", n) in tokens]
                if token[0] == "in":
                    if not any(self._is_within(at(other), shape) for other in rest):
                        yield "", rest + out
                elif kind == "subProcess":
                    if ("in", shape) in tokens:
                        raise Unbounded  # Two instances at once.
                    yield "", [*rest, ("in", shape), *leaving(shape + 1)]
                elif kind == "task":
                    yield name, rest + out
                elif kind == "endEvent":
                    yield "", [other for other in rest if not (name and self._is_within(at(other), scope))]
                elif kind == "exclusiveGateway":
                    yield from (("", [*rest, way]) for way in out)
                elif kind == "parallelGateway":
                    if filled == into:
                        yield "", without(tokens, [("flow", n) for n in into]) + out
                else:
                    coming = [n for t in tokens for _, n in ([t] if t[0] == "flow" else leaving(t[1]))]
                    empty = set(into) - set(filled)
                    if all(
                        self._leads_to(n, filled, shape) or not self._leads_to(n, empty, shape)
                        for n in coming
                    ):
                        for ways in subsets(out):
                            yield "", without(tokens, [("flow", n) for n in filled]) + ways

        return language(leaving(0), moves, lambda tokens: not tokens)

    def xml(self, scope=None):
        parts = []
        for number, (kind, name, own) in enumerate(self.shapes):
            if own == scope:
                inner = self.xml(number) if kind == "subProcess" else ""
                inner += "<b:terminateEventDefinition/>" * (name == "terminate")
                parts.append(f'<b:{kind} id="s{number}" name="{name}">{inner}</b:{kind}>')
        for number, (source, target) in enumerate(self.flows):
            if self.shapes[source][2] == scope:
                parts.append(f'<b:sequenceFlow id="f{number}" sourceRef="s{source}" targetRef="s{target}"/>')
        if scope is not None:
            return "".join(parts)
        namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL"
        process = f'<b:process id="p">{"".join(parts)}</b:process>'
        return f'<b:definitions xmlns:b="{namespace}">{process}</b:definitions>'


def bpmn(flows, *, whole=True, **shapes):
    """Arrows as "S a; a X". S is a start, E an end, X, P and O are gateways, and small letters are tasks."""
    kinds = {
        "S": "startEvent",
        "E": "endEvent",
        "X": "exclusiveGateway",
        "P": "parallelGateway",
        "O": "inclusiveGateway",
    }
    pairs = [flow.split() for flow in flows.split(";")]
    ids = dict.fromkeys(id_ for pair in pairs for id_ in pair)
    drawn = {id_: f'<{kinds.get(id_[0], "userTask")} id="{id_}" name="{id_}"/>' for id_ in ids} | shapes
    arrows = (f'<sequenceFlow id="{a}-{b}" sourceRef="{a}" targetRef="{b}"/>' for a, b in pairs)
    content = "".join([*drawn.values(), *arrows])
    return f"<definitions><process>{content}</process></definitions>" if whole else content
