"""Matches a pathway's steps with a log's activities, where the two spell a name differently."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import astuple, replace
from difflib import SequenceMatcher
from typing import NamedTuple

from mining.engines.pathways.model import Background, Pathway

MIN_LIKENESS = 0.75
MAX_PAIRS = 200_000  # Past this, only names that are spelled alike are matched.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\d_A-Za-z]+|[+<>%]")


class NameMatch(NamedTuple):
    step: str
    activity: str  # Empty if the log has nothing like it.
    is_certain: bool  # They differ only in capitals, accents, spaces or punctuation, and no other does.


def words_of(name: str) -> list[str]:
    """Split a name at spaces, punctuation and capitals, and drop its accents."""
    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    return [
        word.casefold() for word in _WORD.findall("".join(c for c in letters if not unicodedata.combining(c)))
    ]


def spelling(name: str) -> str:
    """Return what is left of a name however it is typed. Numbers stay apart, so that 1.5 is not 15."""
    return "".join(f" {word}" if word.isdigit() else word for word in words_of(name)) or name


def name_matches(steps: Collection[str], activities: Collection[str]) -> list[NameMatch]:
    """Propose an activity for each step that the log lacks. An activity is given to one step at most."""
    missing, free = sorted(set(steps) - set(activities)), sorted(set(activities) - set(steps))
    alike = defaultdict(list)
    for name in set(activities):
        alike[spelling(name)].append(name)
    rivals = defaultdict(list)
    for step in set(steps):
        rivals[spelling(step)].append(step)
    found = {
        step: NameMatch(step, alike[key][0], True)
        for step in missing
        if len(alike[key := spelling(step)]) == 1 and len(rivals[key]) == 1
    }
    taken = {match.activity for match in found.values()}
    if len(missing) * len(free) <= MAX_PAIRS:
        split = {name: words_of(name) for name in (*missing, *free)}
        pairs = (
            (_likeness(split[s], split[name]), s, name) for s in missing if s not in found for name in free
        )
        for _, step, name in sorted((p for p in pairs if p[0] >= MIN_LIKENESS), key=lambda pair: -pair[0]):
            if step not in found and name not in taken:
                found[step] = NameMatch(step, name, False)
                taken.add(name)
    return [found.get(step, NameMatch(step, "", False)) for step in missing]


def renamed(pathway: Pathway, names: Mapping[str, str]) -> Pathway:
    """Give every step of these activities its new name, in time limits and background care too."""

    def new(name: str) -> str:
        return names.get(name, name)

    def all_new(old: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(new, old)))

    return replace(
        pathway,
        nodes=tuple(replace(node, activity=new(node.activity)) for node in pathway.nodes),
        limits=tuple(
            replace(each, after=new(each.after), activity=new(each.activity)) for each in pathway.limits
        ),
        tie_order=all_new(pathway.tie_order),
        background=tuple(Background(*map(all_new, astuple(care))) for care in pathway.background),
    )


def _likeness(first: list[str], second: list[str]) -> float:
    """Score two names from 0 to 1. "Release A" is not "Release B", however alike they look."""
    own, other = set(first) - set(second), set(second) - set(first)
    joined = "".join(first), "".join(second)
    if not first or not second:
        return 0
    if all(any(map(str.isdigit, words)) for words in (own, other)):
        return 0
    if joined[0] == joined[1]:
        return 1
    if all(any(len(word) <= 2 or word.isdigit() for word in words) for words in (own, other)):
        return 0
    shorter, longer = sorted((first, second), key=len)
    if len(longer) > 2 and "".join(shorter) == "".join(word[0] for word in longer):
        return MIN_LIKENESS
    stems = [{word[:4] for word in words} for words in (shorter, longer)]
    if stems[0] <= stems[1] and len("".join(shorter)) > 2:
        return MIN_LIKENESS + 0.2 * len(stems[0]) / len(stems[1])
    matcher = SequenceMatcher(None, joined[0][:100], joined[1][:100])
    return matcher.ratio() if matcher.real_quick_ratio() >= MIN_LIKENESS <= matcher.quick_ratio() else 0
