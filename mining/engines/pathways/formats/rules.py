"""Reads back the time limits, protected sections and background care that an export holds only in words."""

import re
from dataclasses import replace

from mining.engines.pathways.model import LONGEST_TIME, Background, Pathway, TimeLimit
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from mining.engines.words import quoted

MAX_RULES = 1000
_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND}
_WITHIN = re.compile(r" within ((?:[0-9][0-9,]{0,8} (?:d|h|min|s) ){1,2})of ")
_BACKGROUND = re.compile("Background care,(?: at any time|(?: from (.+?))?(?: until (.+))?)")
_PROTECTED = "Never at the same time: "


def with_rules(pathway: Pathway, rules: list[str]) -> tuple[Pathway, list[str]]:
    """Return the pathway with these rules, and notes on those that do not fit it."""
    notes = [f"Only the first {MAX_RULES:,} rules are read."] if len(rules) > MAX_RULES else []
    for rule in rules[:MAX_RULES]:
        if care := _background(pathway, rule):
            pathway = replace(pathway, background=(*pathway.background, care))
        elif limit := _limit(pathway, rule):
            pathway = replace(pathway, limits=(*pathway.limits, limit))
        elif runs := _sections(pathway, rule):
            pathway = replace(pathway, protections=(*pathway.protections, runs))
        else:
            notes.append(f"The rule {quoted(rule)} is left out, since it is not clear which steps it means.")
    return pathway, notes


def background_rule(care: Background) -> str:
    return f"{care.heading}: {'; '.join(care.activities)}"


def _background(pathway: Pathway, rule: str) -> Background | None:
    heading, _, names = rule.partition(": ")
    if not (found := _BACKGROUND.fullmatch(heading[:2000])) or not names:
        return None
    after, before = (tuple(text.split(" or ")) if text else () for text in found.groups())
    is_clear = {*after, *before} <= set(pathway.activities)
    return Background(tuple(names.split("; ")), after, before) if is_clear else None


def _limit(pathway: Pathway, rule: str) -> TimeLimit | None:
    for found in _WITHIN.finditer(rule):
        activity, after, parts = rule[: found.start()], rule[found.end() :], found[1].replace(",", "").split()
        within = sum(int(number) * _UNITS[unit] for number, unit in zip(parts[::2], parts[1::2], strict=True))
        if {activity, after} <= set(pathway.activities) and within <= LONGEST_TIME:
            return TimeLimit(after, activity, within)
    return None


def _sections(pathway: Pathway, rule: str) -> tuple[tuple[int, ...], ...]:
    runs = []
    for section in rule.removeprefix(_PROTECTED).split("; ") if rule.startswith(_PROTECTED) else ():
        first, *later = [section] if section in pathway.activities else section.split(" then ")
        fitting: list[tuple[int, ...]] = [(step,) for step in pathway.steps if pathway.name(step) == first]
        for name in later:
            longer = {
                (*run, n) for run in fitting for n in pathway.adjacent(run[-1]) if pathway.name(n) == name
            }
            fitting = [run for run in longer if pathway.is_unbranched(run)]
        if len(fitting) != 1:
            return ()
        runs += fitting
    return tuple(runs) if len(runs) > 1 else ()
