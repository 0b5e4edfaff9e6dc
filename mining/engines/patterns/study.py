"""Runs a study: builds sequences, finds the family of patterns, keeps those of the task, and tests them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp.custom_sequences import custom_sequences
from mining.engines.patterns.asp.programs import Programs
from mining.engines.patterns.asp.rules import Rules, read_rules
from mining.engines.patterns.asp.solving import Solver
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.asp_text.predicates import HOOKS, SUPPORT
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.condensed import is_condensed
from mining.engines.patterns.familywise import chance_maxima
from mining.engines.patterns.findings import Assessment, assess
from mining.engines.patterns.mining_input import MiningInput
from mining.engines.patterns.parameters import ROUTES, Route
from mining.engines.patterns.search import SearchBounds, SearchResult, search
from mining.engines.patterns.sequences import PatternSet, Sequences
from mining.engines.progress import Progress, part_of, silent


@dataclass(frozen=True, eq=False)
class MiningResult:
    mining_input: MiningInput
    rules: Rules
    sequences: Sequences
    route: Route
    family: PatternSet  # Every pattern that was tested, in item order.
    patterns: PatternSet  # Those reported, in item order.
    p_adjusted: NDArray[np.float64] | None  # For a task that compares. NaN if the family is not whole.
    frequent: int  # Patterns that reach the threshold, before other constraints on the case side.
    cut_short: str  # Why the search is incomplete; empty if it is not.
    notes: list[str]
    assessment: Assessment | None = None  # For claims, with a task that compares.


def find_patterns(mining_input: MiningInput, progress: Progress = silent) -> MiningResult:
    query = mining_input.query
    progress(0, "Building sequences")
    rules = read_rules(query.rules, mining_input.predicates)
    route = route_for(query.route, rules)
    programs = Programs(mining_input, rules, progress)
    sequences = (
        custom_sequences(programs)
        if rules.for_sequences
        else mining_input.sequences_of(*mining_input.events())
    )
    solver = Solver(programs, sequences)
    family_rules, mining_rules = rules.for_family(mining_input.predicates), rules.for_mining

    with_members = query.compares or bool(mining_rules.reads & SUPPORT)
    found = _count(mining_input, sequences, with_members, part_of(progress, 0.05, 0.3))
    family, is_whole = _family(solver, route, family_rules, found.patterns.in_item_order())

    patterns, is_checked = family.take(np.flatnonzero(_meets_task(mining_input, family))), True
    if len(mining_rules.statements) > len(family_rules.statements):
        patterns, is_checked = solver.accepted(
            mining_rules, patterns, matching=route == "full" or mining_rules.reads_matches
        )
    if query.task in ("closed", "maximal"):
        monotone = mining_input.gap is None and not rules.defines & (HOOKS | SUPPORT)
        kept = is_condensed(patterns, closed=query.task == "closed", monotone=monotone)
        patterns = patterns.take(np.flatnonzero(kept))

    p_adjusted = np.full(len(patterns), np.nan) if query.compares else None
    chance = assessment = None
    if query.compares and is_whole and len(patterns):
        arguments = sequences.patient_count, mining_input.in_group, query.permutations, query.seed
        chance = chance_maxima(family, *arguments, part_of(progress, 0.6, 0.8), mining_input.matched_sets)
        p_adjusted = chance.adjusted_p(chance.observed[family.rows_of(patterns)])
    if query.compares and isinstance(mining_input, ClaimsInput):
        later = part_of(progress, 0.8, 1)
        assessment = assess(mining_input, rules, sequences, family, patterns, chance, later)
        p_adjusted = assessment.p_adjusted

    cut_short = ""
    if not (is_whole and is_checked):
        cut_short = "clingo reached its limit of time or of answers, so patterns may be missing."
    elif route != "full" and found.length < query.max_length:
        cut_short = (
            f"There were too many patterns to count, so none longer than {found.length} was looked at."
        )
    if cut_short:
        cut_short += " Raise the threshold, or ask for shorter patterns or fewer items."
    notes = [*mining_input.notes, *_notes(mining_input, rules, sequences)]
    notes += assessment.notes if assessment else []
    return MiningResult(
        mining_input, rules, sequences, route, family, patterns, p_adjusted, found.frequent, cut_short, notes,
        assessment,
    )  # fmt: skip


def route_for(asked: str, rules: Rules) -> Route:
    routes: list[Route] = ["counts", "candidates", "full"]
    allowed = routes[routes.index(rules.route) :]
    for route in allowed:
        if asked in ("auto", route):
            return route
    raise InvalidParameter("route", f"These rules need at least this route: {ROUTES[rules.route].lower()}.")


def _family(solver: Solver, route: Route, rules: Rules, counted: PatternSet) -> tuple[PatternSet, bool]:
    limits = rules.needed_for(HOOKS)
    known = counted if route == "counts" else None
    if route == "candidates" and not rules.reads_matches:
        known = solver.recounted(limits, counted)
    if known is None:
        family, is_whole = solver.family(rules, None if route == "full" else counted)
        return family.in_item_order(), is_whole
    shapes = rules.of_shape(solver.programs.mining_input.predicates)
    return solver.accepted(shapes, known, matching=False) if shapes else (known, True)


def _count(
    mining_input: MiningInput, sequences: Sequences, with_members: bool, progress: Progress
) -> SearchResult:
    query = mining_input.query
    usable = np.array([item.codes.isdisjoint(mining_input.forbidden) for item in sequences.items], np.bool_)
    # The last place stands for NO_ITEM.
    required = [
        np.array([*(term in item.codes for item in sequences.items), False]) for term in mining_input.required
    ]
    return search(
        sequences,
        usable,
        SearchBounds(query.floor, query.max_length, mining_input.gap, mining_input.span),
        partial(_has_shape, mining_input, sequences, required),
        with_members=with_members,
        seconds=query.time_limit,
        progress=progress,
        calendar=mining_input.calendar_of(sequences),
    )


def _has_shape(
    mining_input: MiningInput,
    sequences: Sequences,
    required: list[NDArray[np.bool_]],
    patterns: NDArray[np.int32],
) -> NDArray[np.bool_]:
    fits = (patterns[:, mining_input.query.min_length - 1] >= 0) & mining_input.has_right_switches(
        sequences.items, patterns
    )
    for is_wanted in required:
        fits &= is_wanted[patterns].any(axis=1)
    return fits


def _meets_task(mining_input: MiningInput, family: PatternSet) -> NDArray[np.bool_]:
    query = mining_input.query
    if query.task == "case-crossover":
        return family.case - family.both >= query.min_support
    if query.task == "rare":
        return (family.case >= query.rare_from) & (family.case < query.min_support)
    frequent = family.case >= query.min_support
    if query.task == "emerging":
        growth = mining_input.growth
        return frequent & (family.case * growth.denominator >= family.control * growth.numerator)
    return frequent


def _notes(mining_input: MiningInput, rules: Rules, sequences: Sequences) -> list[str]:
    query, notes = mining_input.query, []
    codes = {code for item in sequences.items for code in item.codes}
    for term in [*mining_input.required, *mining_input.forbidden]:
        if term not in codes:
            notes.append(f"No item in the sequences is, or lies below, {terms.unquoted(term)}.")
    threshold = rules.constants.get("th", "")
    if threshold.isdecimal() and int(threshold) < query.min_support:
        notes.append(
            f"The rules set th to {threshold}, but the study's threshold of {query.min_support} holds too."
        )
    return notes + mining_input.cautions(rules.reads)
