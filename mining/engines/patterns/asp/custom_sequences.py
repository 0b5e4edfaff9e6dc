"""Builds sequences from users' own seq rules."""

import re

import numpy as np

from mining.engines.patterns.asp.by_day import Derived, derived_by_day
from mining.engines.patterns.asp.programs import Programs
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.sequences import CASE, CONTROL, Item, Sequences

MAX_ITEM_LENGTH = 1000
_EVENT = re.compile(r"\(([01]),(\d+),(-?\d+),(.+)\)", re.DOTALL)
_SHOWN = "#show.\n#show (0,P,T,E) : seq(P,T,E).\n#show (1,P,T,E) : neg_seq(P,T,E).\n"


def custom_sequences(programs: Programs) -> Sequences:
    """Return the sequences that the rules define, without the events outside their window.

    Without neg_seq, the control sequence is what seq gives once that window is moved up to the outcome.
    """
    mining_input, rules = programs.mining_input, programs.rules.for_sequences
    found = derived_by_day(programs, rules, "seq")
    if found is None or any(len(term) > MAX_ITEM_LENGTH for term in found.terms):
        found = _derived(programs)
    if not (mining_input.side_of(found.patient, found.time) == CASE).any() and len(mining_input.patients):
        mining_input.notes.append(
            "The sequence rules put no event on the case side. Check their codes and times."
        )
    known = mining_input.items_by_term()
    items = [known.get(term) or Item(name := terms.unquoted(term), term, name) for term in found.terms]
    return mining_input.sequences_of(items, found.patient, found.time, found.item)


def _derived(programs: Programs) -> Derived:
    mining_input, rules = programs.mining_input, programs.rules.for_sequences
    fact_options = programs.fact_options_for(rules)

    def events(later_by: int) -> list[tuple[int, int, int, str]]:
        data = programs.data(rules.reads, fact_options._replace(later_by=later_by))
        atoms = programs.single_answer(
            rules.text + programs.constants() + _SHOWN + data, "Building sequences", 0
        )
        if atoms is None:
            raise BadRules(
                [(0, "The sequence rules must have exactly one answer. Leave choices out of them.")]
            )
        return [_event(atom, len(mining_input.patients)) for atom in atoms]

    rows = events(0)
    if mining_input.query.compares and "neg_seq/3" not in rules.defines:
        offset = mining_input.control_offset
        rows += [
            (CONTROL, patient, time - offset, term)
            for _, patient, time, term in (events(offset) if offset else rows)
        ]
    numbers: dict[str, int] = {}
    table = np.array([(*row[:3], numbers.setdefault(row[3], len(numbers))) for row in rows], np.int64)
    side, patient, time, item = table.reshape(-1, 4).T
    kept = mining_input.side_of(patient, time) == side
    return Derived(list(numbers), patient[kept], time[kept], item[kept])


def _event(atom: str, patient_count: int) -> tuple[int, int, int, str]:
    parts = _EVENT.fullmatch(atom)
    if not parts or int(parts[2]) >= patient_count or len(parts[4]) > MAX_ITEM_LENGTH:
        fix = "In seq(P,T,E), P is a patient of the data, T a whole number and E a short term."
        raise BadRules([(0, f"The rules give the event ({atom[3:80]}. {fix}")])
    return int(parts[1]), int(parts[2]), int(parts[3]), parts[4]
