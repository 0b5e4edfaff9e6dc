"""Estimates some of a study's patterns again: in subgroups, and before its negative-control outcomes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from careweb.errors import Refusal
from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.baseline import AGE, SEX
from mining.engines.patterns.claims import SEXES
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.eligibility import age_groups
from mining.engines.patterns.estimates import estimate
from mining.engines.patterns.familywise import LEVEL
from mining.engines.patterns.study import MiningResult
from mining.engines.patterns.table import measures
from mining.engines.progress import Progress, silent
from mining.engines.stats.two_by_two import Z_95
from mining.engines.words import counted

NEGATIVE_CONTROL = "Negative control"
MAX_CHECKED, _STRONGEST = 5, 3
_WIDEST = 25  # The ratio of an interval's limits, as from 0.2 to 5.


class Check(NamedTuple):
    """One pattern's estimate in a subgroup, or before a negative-control outcome. NaN where there is none."""

    pattern: int  # Its place among those checked.
    group: str  # AGE, SEX or NEGATIVE_CONTROL.
    name: str
    cases: int
    case_only: int = 0
    control_only: int = 0
    odds_ratio: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p: float = math.nan
    p_difference: float = math.nan  # Between the subgroups of its group.

    @property
    def excludes_one(self) -> bool:
        return self.ci_low > 1 or self.ci_high < 1

    @property
    def is_telling(self) -> bool:
        """Return whether it shows an association, or is precise enough to speak against a strong one."""
        return self.excludes_one or self.ci_high < _WIDEST * self.ci_low


class Checked(NamedTuple):
    rows: list[int]  # Of the study's patterns: its findings or, if it has none, its strongest patterns.
    are_findings: bool
    checks: list[Check]
    notes: list[str]


def check(result: MiningResult, *, with_subgroups: bool = True, progress: Progress = silent) -> Checked:
    study, assessment, items = result.mining_input, result.assessment, result.sequences.items
    if not (isinstance(study, ClaimsInput) and assessment and assessment.comparison):
        return Checked([], False, [], [])
    order, columns = measures(result)
    findings = order[columns["finding"] > 0]
    rows = findings[:MAX_CHECKED] if len(findings) else order[:_STRONGEST]
    patterns = [[items[item].term for item in steps] for steps in result.patterns.take(rows).rows()]
    checks, notes = [], []
    try:
        # Searching subgroups for what the whole study does not show would only find chance.
        checks += subgroups(study, patterns, progress) if with_subgroups and len(findings) else []
        if study.query.negative_controls and "disease/3" in result.rules.for_sequences.reads:
            notes.append("The negative controls were not run: the rules find the outcome themselves.")
        else:
            checks += negative_controls(study, patterns, progress)
    except Refusal as refusal:
        notes.append(f"The subgroups and negative controls did not finish. {refusal}")
    return Checked(rows.tolist(), bool(len(findings)), checks, notes)


def verdict(checks: Sequence[Check]) -> str:
    """Say what the negative controls among these show."""
    usable = [it for it in checks if it.group == NEGATIVE_CONTROL and not math.isnan(it.ci_low)]
    if not (telling := sum(it.is_telling for it in usable)):
        return "No negative control has enough exposed cases, so they say nothing about bias."
    count = sum(it.excludes_one for it in usable)
    found = f"Of {counted(len(usable), 'estimate')} before negative controls, {count or 'none'}"
    if not count:
        verb = "has" if telling == 1 else "have"
        return f"{found} shows an association. {telling:,} {verb} enough exposed cases to tell."
    found += " shows an association" if count == 1 else " show an association"
    if special.bdtrc(count - 1, len(usable), LEVEL) > LEVEL + 1e-9:
        return f"{found}, which chance can explain: about 1 in 20 would."
    return f"{found}, more than chance explains. The same bias may be in the study’s own estimates."


def subgroups(
    study: ClaimsInput, patterns: Sequence[Sequence[str]], progress: Progress = silent
) -> list[Check]:
    """Estimate patterns, given as their items' terms, in each sex and age group that has cases.

    A subgroup is the study with one more restriction, which its controls meet too.
    """
    checks = []
    for group, restrictions in _restrictions(study):
        rows = []
        for name, change in restrictions.items():
            progress(0, f"Subgroup: {name.lower()}")
            part = ClaimsInput(study.claims, study.query.model_copy(update=change))
            rows += _estimated(part, patterns, group, name) if len(part.patients) else []
        if len(rows) > len(patterns):
            for pattern in range(len(patterns)):
                own = rows[pattern :: len(patterns)]
                checks += [it._replace(p_difference=_heterogeneity(own)) for it in own]
    return checks


def negative_controls(
    study: ClaimsInput, patterns: Sequence[Sequence[str]], progress: Progress = silent
) -> list[Check]:
    """Estimate the patterns before each negative-control outcome, diagnosed in any setting."""
    checks, labels = [], study.claims.knowledge.diagnoses.labels
    for code in study.query.negative_controls:
        name = labels.get(code, code)
        progress(0, f"Negative control: {name}")
        query = study.query.model_copy(update={"outcome": (code,), "outcome_setting": "any"})
        try:
            checks += _estimated(ClaimsInput(study.claims, query), patterns, NEGATIVE_CONTROL, name)
        except InvalidParameter:  # Nobody has it.
            checks += [Check(pattern, NEGATIVE_CONTROL, name, 0) for pattern in range(len(patterns))]
    return checks


def _restrictions(study: ClaimsInput) -> Iterator[tuple[str, Mapping[str, Mapping[str, object]]]]:
    people, query = study.claims.people, study.query
    if people and people.sex.any() and query.sex == "any":
        yield SEX, {name.capitalize(): {"sex": name} for name in sorted(SEXES)}
    if people and people.has_ages:
        groups = age_groups(query.age_groups, query.min_age, query.max_age)
        yield (
            AGE,
            {name.capitalize(): {"min_age": low, "max_age": high} for name, (low, high) in groups.items()},
        )


def _estimated(study: ClaimsInput, patterns: Sequence[Sequence[str]], group: str, name: str) -> list[Check]:
    if not (cases := len(study.patients)):
        return [Check(pattern, group, name, 0) for pattern in range(len(patterns))]
    found = estimate(study, patterns)
    columns = found.case_only, found.control_only, found.odds_ratio, found.low, found.high, found.p
    return [
        Check(pattern, group, name, cases, *figures)
        if sum(figures[:2])
        else Check(pattern, group, name, cases)
        for pattern, figures in enumerate(zip(*(column.tolist() for column in columns), strict=True))
    ]


def _heterogeneity(checks: Sequence[Check]) -> float:
    """Return the p of Cochran's Q among the subgroups whose intervals are finite."""
    usable = [
        (it.odds_ratio, it.ci_low, it.ci_high) for it in checks if 0 < it.ci_low < it.ci_high < math.inf
    ]
    if len(usable) < 2:
        return math.nan
    ratio, low, high = np.log(usable).T
    weight = (2 * Z_95 / (high - low)) ** 2
    return float(special.chdtrc(len(usable) - 1, weight @ (ratio - np.average(ratio, weights=weight)) ** 2))
