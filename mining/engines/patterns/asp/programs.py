"""Puts whole programs together from the encoding, the query's rules, users' rules and facts."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from mining.engines.patterns.asp import sandbox
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp_text import query_rules, terms
from mining.engines.patterns.asp_text.predicates import MINING, SEQUENCES, SUPPORT
from mining.engines.patterns.calendar import Calendar
from mining.engines.patterns.mining_input import FactOptions, MiningInput
from mining.engines.patterns.sequences import CASE, CONTROL, Item, Sequences, sequence_of, time_of
from mining.engines.progress import Progress

# How much of the encoding: the guess of a pattern alone, the events alone, or both and what joins them.
EncodingPart = Literal["pattern", "events", "matching"]


@cache
def encoding_parts() -> dict[str, str]:
    pieces = re.split(r"^%% (.*)\n", Path(__file__).with_name("encoding.lp").read_text(), flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def mentioned(program: str, signatures: Iterable[str]) -> set[str]:
    """Return the signatures that a program of our own making names. One too many only costs its facts."""
    names = set(re.findall(r"\b([a-z_]+)\(", program))
    return {signature for signature in signatures if signature.partition("/")[0] in names}


@dataclass(frozen=True, eq=False)
class Programs:
    mining_input: MiningInput
    rules: Rules
    progress: Progress

    def solve(self, program: str, arguments: Sequence[str], stage: str, share: float) -> sandbox.AnswerSets:
        seconds = self.mining_input.query.time_limit
        return sandbox.solve(program, arguments, seconds, lambda: self.progress(share, stage))

    def constants(self) -> str:
        """Return the #const lines. Users may set `th`, the paper's threshold, and the like themselves."""
        offered = {"th": self.mining_input.query.min_support, **self.mining_input.constants}
        unset = (
            f"#const {name} = {value}.\n"
            for name, value in offered.items()
            if name not in self.rules.constants
        )
        return query_rules.constants(self.mining_input.query) + "".join(unset)

    def encoding(self, reads: Collection[str], part: EncodingPart) -> str:
        parts, defines = encoding_parts(), self.rules.defines
        if part != "pattern":
            reads = {*reads, *mentioned(self.mining_input.limits(), MINING)}
        wanted = [name for name in parts if not set(name.split()[2:]).isdisjoint(reads)]
        names = {
            "pattern": ["pattern", "events"],
            "events": ["events"],
            "matching": ["pattern", "events", "matching"],
        }
        settings = (
            f"#const _spans = {int(self.mining_input.span is not None or 'no_span/3' in defines)}.\n"
            f"#const _item_floor = {0 if defines & SUPPORT else self.mining_input.query.floor}.\n"
        )
        return settings + "".join(parts[name] for name in [*names[part], *wanted])

    def data(self, reads: Collection[str], fact_options: FactOptions) -> str:
        return "".join(self.data_in_parts(reads, fact_options))

    def data_in_parts(self, reads: Collection[str], fact_options: FactOptions) -> Iterator[str]:
        predicates = self.mining_input.predicates
        for name in sorted((predicates.knowledge | predicates.data).intersection(reads)):
            yield f"#defined {name}.\n"
            yield from self.mining_input.facts(name, fact_options)

    def fact_options_for(self, rules: Rules) -> FactOptions:
        """Return options that leave out the deliveries that the rules cannot be about: usually most."""
        in_windows = rules.reads.isdisjoint({*SEQUENCES, "no_event/3"}) and all(
            statement.delivers_in_windows for statement in rules.statements
        )
        return FactOptions(drugs=self._drugs_named_by(rules), in_windows=in_windows)

    def _drugs_named_by(self, rules: Rules) -> set[str] | None:
        """Return the only drugs that the rules can be about, or None.

        Every use of deliv must be tied to a list of drugs that no patient's data can change.
        """
        predicates = self.mining_input.predicates
        changing = predicates.data | SEQUENCES | MINING

        def is_fixed(signature: str) -> bool:
            return changing.isdisjoint({signature, *rules.needed_for([signature]).reads})

        filters = [
            [(signature, place) for signature, place in places if is_fixed(signature)]
            for statement in rules.statements
            for places in statement.drug_filters
        ]
        if not filters or not all(filters):
            return None
        signatures = {signature for places in filters for signature, _ in places}
        lists = rules.needed_for(signatures)
        shows = "".join(
            f"#show D : {', '.join(_with_drug(*place) for place in places)}.\n" for places in filters
        )
        facts = self.data(lists.reads | signatures, FactOptions())
        program = f"{lists.text}{self.constants()}#show.\n{shows}{facts}"
        lines = self.single_answer(program, "Reading the rules", 0)
        return None if lines is None else set(lines)

    def single_answer(self, program: str, stage: str, share: float) -> list[str] | None:
        """Return the atoms of the only answer, or None if there is no answer or more than one."""
        answers = self.solve(f"{program}#show _answer.", ["--models=2", "--out-ifs=\\n"], stage, share)
        if not answers.complete or answers.lines.count(b"_answer") != 1:
            return None
        return [line.decode(errors="replace") for line in answers.lines if line not in (b"_answer", b"")]


def _with_drug(signature: str, place: int) -> str:
    name, arity = signature.split("/")
    return f"{name}({','.join('D' if at == place else '_' for at in range(int(arity)))})"


def item_facts(items: Sequence[Item]) -> str:
    return (
        "#defined item/1. #defined item_is/2. #defined item_group/2. #defined item_status/2.\n"
        + terms.facts("item", ([item.term] for item in items))
        + terms.facts("item_is", ((item.term, code) for item in items for code in sorted(item.codes)))
        + terms.facts("item_group", ((item.term, item.group) for item in items if item.group))
        + terms.facts(
            "item_status", ((item.term, int(item.generic)) for item in items if item.generic is not None)
        )
    )


def calendar_facts(calendar: Calendar | None) -> str:
    if calendar is None:
        return ""
    patient, time, is_date = sequence_of(calendar.moments), time_of(calendar.moments), calendar.is_date
    days = terms.facts_by_columns("form_day", patient, time, calendar.days)
    return days + terms.facts_by_columns("form_date", patient[is_date], time[is_date])


def sequence_facts(sequences: Sequences) -> str:
    items = terms.column([item.term for item in sequences.items], sequences.item)
    sides = {"seq": sequences.sequence & 1 == CASE, "neg_seq": sequences.sequence & 1 == CONTROL}
    return "".join(
        terms.facts_by_columns(name, sequences.sequence[on] >> 1, sequences.time[on], items.filter(on))
        for name, on in sides.items()
    )
