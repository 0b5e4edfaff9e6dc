"""The stages of a search that clingo runs: checking candidates, recounting them, or finding them itself."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.asp.programs import (
    EncodingPart,
    Programs,
    calendar_facts,
    item_facts,
    sequence_facts,
)
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.asp_text.predicates import HOOK_DOMAINS, SEQUENCES, SUPPORT
from mining.engines.patterns.mining_input import FactOptions
from mining.engines.patterns.sequences import NO_ITEM, PatternSet, Sequences

MAX_ANSWERS = 500_000
_PLACES = 16  # Above the longest pattern.

# Candidates form a tree of prefixes. Choosing one of a flat list would cost each answer the whole list.
_AMONG_CANDIDATES = """
_at(0).
_at(C) :- _at(B), _edge(B,X,N,C), _number(E,N), pat(X,E).
_chosen(R) :- _at(C), _candidate(C,L,R), patlen(L).
:- not _chosen(_).
"""
_KNOWN_SUPPORT = """
support(S/2) :- _chosen(R), _member(R,S), S\\2 = 0.
neg_support(S/2) :- _chosen(R), _member(R,S), S\\2 = 1.
"""
_USABLE_IF_CANDIDATE = "_usable(E) :- _number(E,N), _edge(_,_,N,_).\n"
# All else follows from the pattern. Left to itself, clingo guesses at matches, which is slower.
_PATTERN_FIRST = f"#heuristic patlen(L). [{_PLACES},true] #heuristic pat(X,E). [{_PLACES}-X,true]\n"
_SHOW_CHOSEN = "#show. #show R : _chosen(R). #project pat/2.\n"
# Plain numbers are the quickest to read back: a negative one for each item, then the sequences' own.
_SHOW_FAMILY = f"""
:- #count {{ P : support(P), patient(P); P : neg_support(P), patient(P) }} < _floor.
#show. #show -(N*{_PLACES}+X) : pat(X,E), _number(E,N).
#show 2*P : support(P), patient(P). #show 2*P+1 : neg_support(P), patient(P).
#project pat/2. #project support/1. #project neg_support/1.
"""
# When no limit on matching depends on the pattern, grounding alone matches every candidate at once.
_RECOUNT = """
_ends(C,W,P,T*_spans,T) :- _edge(0,1,N,C), _number(E,N), _event(W,P,T,E), not no_event(P,T,E).
_child(B,E,X,C) :- _edge(B,X,N,C), _number(E,N).
_next(B,W,P,S,U,T,E) :- _ends(B,W,P,S,U), _edge(B,_,_,_), _event(W,P,T,E), U < T, not _tied(P,U,T).
_ends(C,W,P,S,T) :- _next(B,W,P,S,U,T,E), _child(B,E,X,C),
                    not no_event(P,T,E), not no_step(P,X-1,U,T), not no_span(P,S,T).
#show. #show (R,2*P) : _ends(C,case,P,_,_), _candidate(C,_,R).
#show (R,2*P+1) : _ends(C,control,P,_,_), _candidate(C,_,R).
"""


@dataclass(frozen=True, eq=False)
class Solver:
    """The stages that clingo runs. Each method also says whether clingo got to the end."""

    programs: Programs
    sequences: Sequences

    def accepted(self, rules: Rules, candidates: PatternSet, *, matching: bool) -> tuple[PatternSet, bool]:
        """Return the candidates that the rules allow. Without `matching`, their support is taken as known."""
        if not len(candidates):
            return candidates, True
        program = self._program(rules, "matching" if matching else "pattern") + _tree(candidates)
        program += _AMONG_CANDIDATES + _SHOW_CHOSEN + ("" if matching else _USABLE_IF_CANDIDATE)
        if not matching and rules.reads & SUPPORT:
            assert candidates.members is not None
            row = np.repeat(np.arange(len(candidates)), np.diff(candidates.offsets))
            program += _KNOWN_SUPPORT + terms.facts_by_columns("_member", row, candidates.members)
        answers = self.programs.solve(program, _arguments(rules), "Checking patterns against the rules", 0.5)
        return candidates.take(np.unique(np.array(answers.lines, np.int64))), answers.complete

    def recounted(self, limits: Rules, candidates: PatternSet) -> PatternSet | None:
        """Return the candidates still at the floor under these matching limits; None if it takes a search."""
        if not len(candidates):
            return candidates
        if limits.reads & {"pat/2", "patlen/1"}:
            return None
        program = self._program(limits, "events") + _tree(candidates) + _RECOUNT
        pairs = self.programs.single_answer(program, "Recounting with clingo", 0.3)
        if pairs is None:
            return None
        row, members = np.array(re.findall(r"\d+", "".join(pairs)), np.int64).reshape(-1, 2).T
        patterns = PatternSet.of_members(candidates.items, row, members)
        floor = self.programs.mining_input.query.floor
        return patterns.take(np.flatnonzero(patterns.case + patterns.control - patterns.both >= floor))

    def family(self, rules: Rules, candidates: PatternSet | None) -> tuple[PatternSet, bool]:
        """Return patterns and support as the encoding gives them, among the candidates or among all."""
        if candidates is not None and not len(candidates):
            return candidates, True
        query = self.programs.mining_input.query
        program = self._program(rules, "matching") + self.programs.data(["patient/1"], FactOptions())
        program += f"#const _floor = {query.floor}.{_SHOW_FAMILY}"
        program += "" if candidates is None else _tree(candidates) + _AMONG_CANDIDATES
        answers = self.programs.solve(program, _arguments(rules), "Searching with clingo", 0.3)
        distinct = {np.sort(np.array(line.split(), np.int64)).tobytes() for line in answers.lines}
        family = self._patterns([np.frombuffer(answer, np.int64) for answer in distinct])
        if len(np.unique(family.items, axis=0)) < len(family):
            raise BadRules(
                [(0, "The rules give one pattern several supports. Leave choices out of matching.")]
            )
        return family, answers.complete

    def _program(self, rules: Rules, part: EncodingPart) -> str:
        programs, items = self.programs, self.sequences.items
        matches = part != "pattern"
        needs_events = matches or rules.reads & (SEQUENCES | HOOK_DOMAINS)
        parts = [
            rules.text,  # First, so that lines keep their numbers.
            programs.constants(),
            programs.encoding(rules.reads, part),
            programs.mining_input.constraints()
            if part == "matching"
            else programs.mining_input.limits() * matches,
            _PATTERN_FIRST * (part == "matching"),
            item_facts(items),
            terms.facts("_number", ((item.term, number) for number, item in enumerate(items))),
            sequence_facts(self.sequences) if needs_events else "",
            calendar_facts(programs.mining_input.calendar_of(self.sequences)) if matches else "",
            programs.data(rules.reads, programs.fact_options_for(rules)),
        ]
        return "".join(parts)

    def _patterns(self, answers: list[NDArray[np.int64]]) -> PatternSet:
        mining_input = self.programs.mining_input
        items = np.full((len(answers), mining_input.query.max_length), NO_ITEM, np.int32)
        numbers = np.concatenate([np.zeros(0, np.int64), *answers])
        row = np.repeat(np.arange(len(answers)), [len(answer) for answer in answers])
        item, place = np.divmod(-numbers[numbers < 0], _PLACES)
        items[row[numbers < 0], place - 1] = item
        members = numbers[numbers >= 0]
        if mining_input.in_group is not None and (mining_input.in_group[members >> 1] == members & 1).any():
            raise BadRules([(0, "Only cases of the group can be in support, and the rest in neg_support.")])
        return PatternSet.of_members(items, row[numbers >= 0], members)


def _arguments(rules: Rules) -> list[str]:
    """Return clingo's options. Projection is ten times slower, and only rules with choices need it."""
    has_choices = any(statement.chooses for statement in rules.statements)
    return [f"--models={MAX_ANSWERS}", "--heuristic=Domain", *["--project=project"] * has_choices]


def _tree(candidates: PatternSet) -> str:
    nodes: dict[tuple[int, int, int], int] = {}
    ends = []
    for row, pattern in enumerate(candidates.rows()):
        node = 0
        for place, item in enumerate(pattern, 1):
            node = nodes.setdefault((node, place, item), len(nodes) + 1)
        ends.append((node, len(pattern), row))
    edges = ((*edge, node) for edge, node in nodes.items())
    return terms.facts("_edge", edges) + terms.facts("_candidate", ends)
