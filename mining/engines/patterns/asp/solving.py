"""The stages of a search that clingo runs: checking candidates, recounting them, or finding them itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.asp import terms
from mining.engines.patterns.asp.programs import Programs, item_facts, sequence_facts
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp.vocabulary import HOOK_DOMAINS, SEQUENCES, SUPPORT
from mining.engines.patterns.sequences import NO_ITEM, Patterns, Sequences

MOST_ANSWERS = 500_000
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
_SHOW_CHOSEN = "#show. #show R : _chosen(R). #project pat/2.\n"
# Plain numbers are the quickest to read back: a negative one for each item, then the sequences' own.
_SHOW_FAMILY = f"""
:- #count {{ P : support(P), patient(P); P : neg_support(P), patient(P) }} < _floor.
#show. #show -(N*{_PLACES}+X) : pat(X,E), _number(E,N).
#show 2*P : support(P), patient(P). #show 2*P+1 : neg_support(P), patient(P).
#project pat/2. #project support/1. #project neg_support/1.
"""
_ARGUMENTS = [f"--models={MOST_ANSWERS}", "--project=project"]


@dataclass(frozen=True, eq=False)
class Solver:
    """Each method also says whether clingo got to the end."""

    programs: Programs
    sequences: Sequences

    def accepted(self, rules: Rules, candidates: Patterns, *, matching: bool) -> tuple[Patterns, bool]:
        """The candidates that the rules allow. Without `matching`, their support is taken as known."""
        if not len(candidates):
            return candidates, True
        program = self._program(rules, rules.reads, matching) + _tree(candidates) + _SHOW_CHOSEN
        if not matching:
            program += _USABLE_IF_CANDIDATE
        if not matching and rules.reads & SUPPORT:
            assert candidates.members is not None
            row = np.repeat(np.arange(len(candidates)), np.diff(candidates.offsets))
            members = zip(row.tolist(), candidates.members.tolist(), strict=True)
            program += _KNOWN_SUPPORT + terms.facts("_member", members)
        answers = self.programs.solve(program, _ARGUMENTS, "Checking patterns against the rules", 0.5)
        return candidates.take(np.unique(np.array(answers.lines, np.int64))), answers.complete

    def family(self, rules: Rules, candidates: Patterns | None) -> tuple[Patterns, bool]:
        """Patterns and support as the encoding gives them, among the candidates or among all."""
        if candidates is not None and not len(candidates):
            return candidates, True
        query = self.programs.material.query
        program = self._program(rules, rules.reads | {"patient/1"}, True)
        program += f"#const _floor = {query.floor}.{_SHOW_FAMILY}"
        program += "" if candidates is None else _tree(candidates)
        answers = self.programs.solve(program, _ARGUMENTS, "Searching with clingo", 0.3)
        family = self._patterns([np.sort(np.array(line.split(), np.int64)) for line in answers.lines])
        if len(np.unique(family.items, axis=0)) < len(family):
            raise BadRules(
                [(0, "The rules give one pattern several supports. Leave choices out of matching.")]
            )
        return family, answers.complete

    def _program(self, rules: Rules, reads: set[str], matching: bool) -> str:
        programs, items = self.programs, self.sequences.items
        needs_events = matching or reads & (SEQUENCES | HOOK_DOMAINS)
        parts = [
            rules.text,  # First, so that lines keep their numbers.
            programs.constants(),
            programs.encoding(reads | programs.form_reads() if matching else reads, matching=matching),
            programs.material.constraints() if matching else "",
            item_facts(items),
            terms.facts("_number", ((item.term, number) for number, item in enumerate(items))),
            sequence_facts(self.sequences) if needs_events else "",
            programs.data(reads, programs.view_for(rules)),
        ]
        return "".join(parts)

    def _patterns(self, answers: list[NDArray[np.int64]]) -> Patterns:
        material = self.programs.material
        items = np.full((len(answers), material.query.max_length), NO_ITEM, np.int32)
        counts = np.zeros((len(answers), 3), np.int32)
        lists = [np.zeros(0, np.int64)]
        for row, numbers in enumerate(answers):
            item, place = np.divmod(-numbers[numbers < 0], _PLACES)
            items[row, place - 1] = item
            members = numbers[numbers >= 0]
            if material.in_group is not None and (material.in_group[members >> 1] == members & 1).any():
                raise BadRules(
                    [(0, "Only cases of the group can be in support, and the rest in neg_support.")]
                )
            control = int((members & 1).sum())
            counts[row] = len(members) - control, control, (np.diff(members >> 1) == 0).sum()
            lists.append(members)
        return Patterns(items, counts, np.concatenate(lists).astype(np.int32))


def _tree(candidates: Patterns) -> str:
    nodes: dict[tuple[int, int, int], int] = {}
    ends = []
    for row, pattern in enumerate(candidates.rows()):
        node = 0
        for place, item in enumerate(pattern, 1):
            node = nodes.setdefault((node, place, item), len(nodes) + 1)
        ends.append((node, len(pattern), row))
    edges = ((*edge, node) for edge, node in nodes.items())
    return _AMONG_CANDIDATES + terms.facts("_edge", edges) + terms.facts("_candidate", ends)
