"""Judges the patterns of a study of claims: which stand out once trends are allowed for, and which of those
are findings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp.sandbox import BadRules
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.comparison import Comparison, ControlsNotCounted
from mining.engines.patterns.estimates import Estimates, estimates_in, is_seldom_stopped
from mining.engines.patterns.familywise import LEVEL, ChanceMaxima
from mining.engines.patterns.folding import fold
from mining.engines.patterns.sensitivity import rests_on_last_days
from mining.engines.patterns.sequences import NO_ITEM, PatternSet, Sequences
from mining.engines.progress import Progress
from mining.engines.stats.paired import paired_evidence
from mining.engines.words import counted, percent

UNEXPLAINED = -1
WITHOUT_CONTROLS = (
    "Case-crossover design: each case is compared only with their own past. A trend in prescribing, or a "
    "treatment that is never stopped, can look like an effect."
)
_NAMED = 3
_ESTIMATE = ("adjusted_odds_ratio", "adjusted_ci_low", "adjusted_ci_high")
_HOW_TO_GET_CONTROLS = (
    "Add patients without the outcome, or outcomes over a longer time. The case-crossover design needs no "
    "controls, but takes any trend in prescribing for an effect."
)


@dataclass(frozen=True, eq=False)
class Assessment:
    """A value for each reported pattern, and what they rest on."""

    p_adjusted: NDArray[np.float64]
    z: NDArray[np.float64]
    columns: dict[str, NDArray[Any]]  # `explained_by` is a row of `explainers`, or UNEXPLAINED.
    explainers: NDArray[np.int32]  # Patterns. The study's constraints may have left some unreported.
    comparison: Comparison | None = None
    obstacle: str = ""  # Why no finding can be made, if none can.
    design: str = ""  # In words.
    stopped_by_rules: bool = False  # Whether the obstacle is clingo's, and not a lack of controls.
    never_stopped: Sequence[str] = ()  # The drugs that the design cannot judge, each with who started it.

    @property
    def notes(self) -> list[str]:
        if not self.never_stopped:
            return []
        more = len(self.never_stopped) - _NAMED
        named = "; ".join(self.never_stopped[:_NAMED]) + f"; and {more:,} more" * (more > 0)
        return [
            "This design cannot judge a drug that hardly anyone stops, so starting one may still be harmful: "
            f"{named}. A cohort study of new users can tell."
        ]

    @property
    def lines(self) -> list[str]:
        """Return the design and the outcome in words."""
        if self.obstacle:
            return [f"No finding can be made. {self.obstacle}"]
        count, folded = int(self.columns["finding"].sum()), int((self.columns["explained_by"] >= 0).sum())
        explained = f", and {counted(folded, 'pattern')} that something else explains" * bool(folded)
        return [self.design, f"{counted(count, 'finding')}{explained}."] if self.design else []


def assess(
    mining_input: ClaimsInput,
    rules: Rules,
    sequences: Sequences,
    family: PatternSet,
    patterns: PatternSet,
    chance: ChanceMaxima | None,
    progress: Progress,
) -> Assessment:
    """Judge the reported patterns. Without `chance`, the family is not whole and nothing can stand out."""
    if chance is None or not len(patterns):
        return _without_findings(patterns)
    progress(0, "Comparing with controls")
    try:
        comparison = Comparison.of(mining_input, rules, sequences, progress=progress)
        controls, fewest = comparison.controls, mining_input.query.min_support
        if controls and len(controls.cases) < fewest:
            return _without_findings(
                patterns,
                f"Only {len(controls.cases):,} of {counted(len(mining_input.patients), 'case')} have "
                "controls: enough patients who were observed, and still free of the outcome, on the same "
                f"dates. {_HOW_TO_GET_CONTROLS}",
            )
        assessment = _assessed(comparison, sequences, family, patterns, chance, progress)
        return replace(assessment, design=_design_in_words(mining_input, comparison))
    except ControlsNotCounted as refusal:
        obstacle = f"{refusal} Raise the time limit or the threshold."
    except BadRules as refusal:  # They ran on the cases, whose crude figures still stand.
        obstacle = f"The rules ran on the cases, but not on their controls. {refusal}"
    return replace(_without_findings(patterns, obstacle), stopped_by_rules=True)


def _design_in_words(cases: ClaimsInput, comparison: Comparison) -> str:
    if not comparison.controls:
        return WITHOUT_CONTROLS
    matched, each = comparison.controls.patients.shape
    left_out = len(cases.patients) - matched
    return (
        f"Case-time-control design: each case’s change between the windows is compared with that of {each} "
        "patients still free of the outcome on the same date"
        + ", of the same sex and decade of birth where there are enough" * bool(cases.claims.people)
        + "."
        + f" Too few controls were found for {counted(left_out, 'case')}, counted only in the crude figures."
        * bool(left_out)
        + " Days in hospital are left out of both windows." * comparison.skips_hospital_days
    )


def _without_findings(patterns: PatternSet, obstacle: str = "") -> Assessment:
    unknown, none = np.full(len(patterns), np.nan), np.zeros(len(patterns), np.int8)
    columns = {
        **dict.fromkeys(_ESTIMATE, unknown),
        "finding": none,
        "explained_by": np.full(len(patterns), UNEXPLAINED, np.int32),
        "rests_on_last_days": none.copy(),
    }
    return Assessment(unknown, unknown, columns, patterns.items[:0], obstacle=obstacle)


def _assessed(
    comparison: Comparison,
    sequences: Sequences,
    family: PatternSet,
    patterns: PatternSet,
    chance: ChanceMaxima,
    progress: Progress,
) -> Assessment:
    # The comparison numbers the items in its own way. The last place stands for NO_ITEM.
    numbers = np.array([*comparison.numbers([item.term for item in sequences.items]), NO_ITEM], np.int32)
    table, columns = numbers[patterns.items], _without_findings(patterns).columns
    estimates = estimates_in(comparison, table) if comparison.controls else None
    if estimates:
        z, p = estimates.z, estimates.p
        columns |= dict(zip(_ESTIMATE, (estimates.odds_ratio, estimates.low, estimates.high), strict=True))
    else:
        b, c = patterns.case - patterns.both, patterns.control - patterns.both
        z, p = (b - c) / np.sqrt(np.maximum(b + c, 1)), paired_evidence(b, c).p
    # Chance can put an estimate from draws just under the p of the pattern alone.
    p_adjusted = np.maximum(chance.adjusted_p(z), p)
    rows = np.flatnonzero((p_adjusted < LEVEL) & (z > 0))
    rows = rows[np.argsort(-z[rows], kind="stable")]
    unjudged = _never_stopped(comparison, table, estimates, rows) if estimates else []
    if not len(rows):
        return Assessment(p_adjusted, z, columns, patterns.items[:0], comparison, never_stopped=unjudged)

    progress(0.5, "Grouping related patterns")
    standing_out = PatternSet(table[rows], patterns.counts[rows]).rows()
    explained = fold(comparison, standing_out, numbers[family.items], chance.critical)
    places = {steps: place for place, steps in enumerate(dict.fromkeys(explained.values()))}
    columns["finding"][rows] = [explained[steps] == steps for steps in standing_out]
    columns["explained_by"][rows] = [
        UNEXPLAINED if explained[steps] == steps else places[explained[steps]] for steps in standing_out
    ]
    in_item_order = np.sort(rows)
    columns["rests_on_last_days"][in_item_order] = rests_on_last_days(comparison, table[in_item_order])
    own = {number: item for item, number in enumerate(numbers.tolist())}
    explainers = np.full((len(places), table.shape[1]), NO_ITEM, np.int32)
    for steps, place in places.items():
        explainers[place, : len(steps)] = [own[number] for number in steps]
    return Assessment(p_adjusted, z, columns, explainers, comparison, never_stopped=unjudged)


def _never_stopped(
    comparison: Comparison, table: NDArray[np.int32], found: Estimates, standing_out: NDArray[np.int64]
) -> list[str]:
    """Describe the single drugs that cases and controls start but hardly stop, the cases' excess first."""
    starts, stops = found.case_only + found.controls_later, found.control_only + found.controls_earlier
    unjudged = (table[:, 1:] == NO_ITEM).all(axis=1) & is_seldom_stopped(starts, stops)
    unjudged[standing_out] = False
    cases = found.case_only / comparison.is_case.sum()
    controls = found.controls_later / (~comparison.is_case).sum()
    described = []
    for row in sorted(np.flatnonzero(unjudged), key=lambda row: controls[row] - cases[row]):
        item = comparison.sequences.items[table[row, 0]]
        status = {None: "", True: " (generic)", False: " (brand)"}[item.generic]
        described.append(
            f"{item.label}{status}, new in the case window for {percent(cases[row])} of the cases and "
            f"{percent(controls[row])} of their controls"
        )
    return described
