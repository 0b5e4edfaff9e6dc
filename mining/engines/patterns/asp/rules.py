"""Checks users' rules line by line, and sorts them by what they depend on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from mining.engines.patterns.asp import sandbox
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.asp_text.predicates import (
    CONSTANTS,
    EMBEDDINGS,
    HOOKS,
    ITEM_FACTS,
    MINING,
    PATTERN,
    SEQUENCES,
    SUPPORT,
    Predicates,
)
from mining.engines.patterns.parameters import MAX_RULES_LENGTH, RULES_TOO_LONG, Route

_ERROR_MESSAGES = {
    "forbidden": "“{}” is not allowed. Write rules, constraints and #const only.",
    "long number": '{0} is too long for clingo\'s numbers. If it is a code, write it in quotes: "{0}".',
    "classical negation": "Write “not” in place of the minus sign in {}.",
    "pool": "In {}, the semicolon splits the whole list of arguments. Put the alternatives in brackets: {}.",
}


@dataclass(frozen=True, eq=False)
class RuleStatement:
    line: int
    text: str
    defines: Sequence[str] = ()
    reads: Sequence[str] = ()
    drug_filters: Sequence[Sequence[tuple[str, int]]] = ()
    delivers_in_windows: bool = True
    chooses: bool = False
    on_one_day: Sequence[str] = ()  # The predicates that it uses only for its head's patient and time.
    constant: Sequence[str] = ()  # Its name and value, for #const.


@dataclass(frozen=True, eq=False)
class Rules:
    statements: Sequence[RuleStatement] = ()

    def __bool__(self) -> bool:
        return any(not statement.constant for statement in self.statements)

    @cached_property
    def defines(self) -> set[str]:
        return {signature for statement in self.statements for signature in statement.defines}

    @cached_property
    def reads(self) -> set[str]:
        return {signature for statement in self.statements for signature in statement.reads}

    @property
    def constants(self) -> dict[str, str]:
        return {each.constant[0]: each.constant[1] for each in self.statements if each.constant}

    @property
    def text(self) -> str:
        """Return the rules with each statement on its original line, so that clingo's messages name it."""
        lines = [""] * max((statement.line for statement in self.statements), default=0)
        for statement in self.statements:
            lines[statement.line - 1] += f"{statement.text} "
        return "\n".join(lines) + "\n"

    def needed_for(self, signatures: Iterable[str]) -> "Rules":
        return self._only(self._chained(signatures, "defines", "reads"))

    def free_of(self, signatures: Iterable[str]) -> "Rules":
        """Return the rules that depend on none of these predicates, however indirectly."""
        return self._only(set(self.statements) - set(self._chained(signatures, "reads", "defines")))

    def _chained(self, signatures: Iterable[str], enter: str, leave: str) -> list[RuleStatement]:
        """Follow the predicates from statement to statement, in by one side and out by the other."""
        reached = set(signatures)
        while True:
            found = [each for each in self.statements if not reached.isdisjoint(getattr(each, enter))]
            if not (more := {it for each in found for it in getattr(each, leave)} - reached):
                return found
            reached |= more

    @cached_property
    def for_sequences(self) -> "Rules":
        return self.needed_for(SEQUENCES)

    @cached_property
    def for_mining(self) -> "Rules":
        """Return all rules but those that only build sequences, which by then are facts."""
        own = set(self.statements) - set(self.for_sequences.statements)
        rest = self._only(each for each in self.statements if SEQUENCES.isdisjoint(each.defines))
        return self._only({*own, *rest.needed_for(self._only(own).reads).statements})

    def of_shape(self, predicates: Predicates) -> "Rules":
        """Return the rules that read only the pattern and the knowledge base."""
        return self.free_of(predicates.data | (MINING - PATTERN) | SEQUENCES)

    def for_family(self, predicates: Predicates) -> "Rules":
        """Return the rules that say what a pattern is and when it matches, without constraints on patients.

        They could tell the windows apart, and the family of tested patterns must not.
        """
        shapes = self.for_mining.of_shape(predicates)
        return self._only({*shapes.statements, *self.for_mining.needed_for(HOOKS | SUPPORT).statements})

    def keeps_to_one_day(self, predicates: Predicates) -> bool:
        """Return whether all that the rules say of a day follows from that day's deliveries and events."""
        given = {"deliv/4", "event/3"}
        if not self.reads.isdisjoint((predicates.data | MINING | SEQUENCES) - ITEM_FACTS - given):
            return False
        dated = given | {"seq/3", "no_event/3"}
        dated |= {name for each in self._chained(given, "reads", "defines") for name in each.defines}
        return "neg_seq/3" not in self.defines and all(
            not each.chooses and dated.intersection([*each.defines, *each.reads]) == set(each.on_one_day)
            for each in self.statements
            if not dated.isdisjoint(each.defines)
        )

    @property
    def reads_matches(self) -> bool:
        return bool(self.reads & (EMBEDDINGS | HOOKS))

    @property
    def route(self) -> Route:
        """Return the fastest route that gives the right result."""
        rules = self.for_mining
        if rules.defines & SUPPORT:
            return "full"
        return "candidates" if rules.defines & HOOKS or rules.reads_matches else "counts"

    def _only(self, wanted: Iterable[RuleStatement]) -> "Rules":
        chosen = set(wanted)
        return Rules([each for each in self.statements if each in chosen or each.constant])


def read_rules(text: str, predicates: Predicates) -> Rules:
    """Parse and check rules, or raise BadRules with a line for each problem."""
    if not text.strip():
        return Rules()
    if len(text) > MAX_RULES_LENGTH:
        raise BadRules([(0, RULES_TOO_LONG)])
    text = text.removeprefix("\ufeff").replace("\u00a0", " ")
    # clingo's parser itself opens the file that #include names, so it must never see the word.
    for forbidden, name in (("#include", "#include"), ("\0", "The NUL character")):
        if forbidden in text:
            line = text.count("\n", 0, text.index(forbidden)) + 1
            raise BadRules([(line, f"{name} is not allowed. Paste the rules themselves, as plain text.")])
    read = sandbox.parse(text, predicates.known)
    if "errors" in read:
        raise BadRules(
            [(line, _ERROR_MESSAGES[kind].format(*parts)) for line, kind, *parts in read["errors"]]
        )
    rules = Rules([RuleStatement(**statement) for statement in read["statements"]])
    known = rules.defines | predicates.readable
    problems = [
        (each.line, error) for each in rules.statements for error in _misuses(each, predicates, known)
    ]
    if problems := problems or _circular_dependencies(rules) or [(line, it) for line, it in read["mistakes"]]:
        raise BadRules(problems)
    return rules


def _misuses(statement: RuleStatement, predicates: Predicates, known: Collection[str]) -> Iterable[str]:
    for name in [*statement.defines, *statement.constant[:1]]:
        if name.startswith(("_", "form_")):
            yield f"Names that begin with _ or form_ are the study's own. Give {name} another name."
        elif name in CONSTANTS:
            yield f"The study's settings give {name} its value. Change it there."
        elif name in predicates.readable - predicates.definable:
            yield f"The study itself defines {name}. Give your predicate another name."
        elif name in (SEQUENCES | SUPPORT) - predicates.readable:
            yield f"This task has no control side, so no {name}."
    for name in statement.reads:
        if name in known:
            continue
        if name in MINING | SEQUENCES:
            yield f"This task has no control side, so no {name}."
        else:
            alike = get_close_matches(name, known, 1, 0.7)
            yield f"Nothing defines {name}." + (f" Did you mean {alike[0]}?" if alike else "")


def _circular_dependencies(rules: Rules) -> list[tuple[int, str]]:
    problems = [
        (statement.line, f"{what} cannot depend on {name}, which is worked out from them.")
        for what, part, later in (
            ("Sequences", rules.for_sequences, MINING),
            ("Limits on matching", rules.for_mining.needed_for(HOOKS), EMBEDDINGS | SUPPORT),
        )
        for statement in part.statements
        for name in later.intersection(statement.reads)
    ]
    if "neg_seq/3" in rules.defines and "seq/3" not in rules.defines:
        problems.append((0, "The rules define neg_seq/3 but not seq/3. Define seq/3 as well."))
    return problems
