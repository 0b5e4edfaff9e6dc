"""A study from end to end: sequences, the family of patterns, those that the task keeps, and evidence."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp import terms
from mining.engines.patterns.asp.own_sequences import own_sequences
from mining.engines.patterns.asp.programs import Programs
from mining.engines.patterns.asp.rules import Rules, read_rules
from mining.engines.patterns.asp.solving import Solver
from mining.engines.patterns.asp.vocabulary import HOOKS, SUPPORT
from mining.engines.patterns.condensed import is_condensed
from mining.engines.patterns.familywise import adjusted_p
from mining.engines.patterns.material import Material
from mining.engines.patterns.parameters import ROUTES, Route
from mining.engines.patterns.search import Bounds, Found, search
from mining.engines.patterns.sequences import Patterns, Sequences
from mining.engines.progress import Progress, part_of, silent


@dataclass(frozen=True, eq=False)
class Findings:
    material: Material
    rules: Rules
    sequences: Sequences
    route: Route
    family: Patterns  # Every pattern that was tested, in item order.
    patterns: Patterns  # Those reported, in item order.
    p_adjusted: NDArray[np.float64] | None  # For a task that compares. NaN if the family is not whole.
    frequent: int  # Patterns of any shape that reach the threshold on the case side.
    cut_short: str  # Why the search is incomplete; empty if it is not.
    notes: list[str]


def find_patterns(material: Material, progress: Progress = silent) -> Findings:
    query = material.query
    progress(0, "Building sequences")
    rules = read_rules(query.rules, material.vocabulary)
    route = route_for(query.route, rules)
    programs = Programs(material, rules, progress)
    sequences = own_sequences(programs) if rules.for_sequences else material.sequences_of(*material.events())
    solver = Solver(programs, sequences)
    family_rules, mining_rules = rules.for_family(material.vocabulary), rules.for_mining

    with_members = query.compares or bool(mining_rules.reads & SUPPORT)
    found = _count(material, sequences, with_members, part_of(progress, 0.05, 0.3))
    family, is_whole = _family(solver, route, family_rules, found.patterns.in_item_order())

    patterns, is_checked = family.take(np.flatnonzero(_meets_task(material, family))), True
    if len(mining_rules.statements) > len(family_rules.statements):
        patterns, is_checked = solver.accepted(
            mining_rules, patterns, matching=route == "full" or mining_rules.reads_matches
        )
    if query.task in ("closed", "maximal"):
        monotone = material.gap is None and not rules.defines & (HOOKS | SUPPORT)
        kept = is_condensed(patterns, closed=query.task == "closed", monotone=monotone)
        patterns = patterns.take(np.flatnonzero(kept))

    p_adjusted = np.full(len(patterns), np.nan) if query.compares else None
    if query.compares and is_whole and len(patterns):
        arguments = sequences.patient_count, material.in_group, query.permutations, query.seed
        p_adjusted = adjusted_p(family, *arguments, part_of(progress, 0.6, 1))[family.rows_of(patterns)]

    cut_short = ""
    if not (is_whole and is_checked):
        cut_short = "clingo reached its limit of time or of answers, so patterns may be missing."
    elif route != "full" and found.length < query.max_length:
        cut_short = (
            f"There were too many patterns to count, so none longer than {found.length} was looked at."
        )
    if cut_short:
        cut_short += " Raise the threshold, or ask for shorter patterns or fewer items."
    notes = [*material.notes, *_notes(material, rules, sequences)]
    return Findings(
        material, rules, sequences, route, family, patterns, p_adjusted, found.frequent, cut_short, notes
    )


def route_for(asked: str, rules: Rules) -> Route:
    routes: list[Route] = ["counts", "candidates", "full"]
    allowed = routes[routes.index(rules.route) :]
    for route in allowed:
        if asked in ("auto", route):
            return route
    raise InvalidParameter("route", f"These rules need at least this route: {ROUTES[rules.route].lower()}.")


def _family(solver: Solver, route: Route, rules: Rules, counted: Patterns) -> tuple[Patterns, bool]:
    limits = rules.needed_for(HOOKS)
    known = counted if route == "counts" else None
    if route == "candidates" and not rules.reads_matches:
        known = solver.recounted(limits, counted)
    if known is None:
        family, is_whole = solver.family(rules, None if route == "full" else counted)
        return family.in_item_order(), is_whole
    shapes = rules.of_shape(solver.programs.material.vocabulary)
    return solver.accepted(shapes, known, matching=False) if shapes else (known, True)


def _count(material: Material, sequences: Sequences, with_members: bool, progress: Progress) -> Found:
    query = material.query
    usable = np.array([item.codes.isdisjoint(material.forbidden) for item in sequences.items], np.bool_)
    # The last place stands for NO_ITEM.
    required = [
        np.array([*(term in item.codes for item in sequences.items), False]) for term in material.required
    ]
    return search(
        sequences,
        usable,
        Bounds(query.floor, query.max_length, material.gap, material.span),
        partial(_has_shape, material, sequences, required),
        with_members=with_members,
        seconds=query.time_limit,
        progress=progress,
    )


def _has_shape(
    material: Material, sequences: Sequences, required: list[NDArray[np.bool_]], patterns: NDArray[np.int32]
) -> NDArray[np.bool_]:
    fits = (patterns[:, material.query.min_length - 1] >= 0) & material.has_right_switches(
        sequences.items, patterns
    )
    for is_wanted in required:
        fits &= is_wanted[patterns].any(axis=1)
    return fits


def _meets_task(material: Material, family: Patterns) -> NDArray[np.bool_]:
    query = material.query
    if query.task == "case-crossover":
        return family.case - family.both >= query.min_support
    if query.task == "rare":
        return (family.case >= query.rare_from) & (family.case < query.min_support)
    frequent = family.case >= query.min_support
    if query.task == "emerging":
        growth = material.growth
        return frequent & (family.case * growth.denominator >= family.control * growth.numerator)
    return frequent


def _notes(material: Material, rules: Rules, sequences: Sequences) -> list[str]:
    query, notes = material.query, []
    codes = {code for item in sequences.items for code in item.codes}
    for term in [*material.required, *material.forbidden]:
        if term not in codes:
            notes.append(f"No item in the sequences is, or lies below, {terms.unquoted(term)}.")
    threshold = rules.constants.get("th", "")
    if threshold.isdecimal() and int(threshold) < query.min_support:
        notes.append(
            f"The rules set th to {threshold}, but the study's threshold of {query.min_support} holds too."
        )
    return notes + material.cautions(rules.reads)
