"""Finds activity names that are probably one name, typed in two ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping

# A typo is rare beside the name that was meant.
RARER_BY = 3
# Shorter words tell activities apart by one letter, as in "Admission IC" and "Admission NC".
_LONG_WORD = re.compile(r"[^\W\d]{4,30}")
_GAP = re.compile(r"(?:[\s_]|(?<=[^\W\d])[-.,/](?=\s|[^\W\d]))+")
_MAX_NEIGHBOURS = 20


def plain_words(name: str) -> tuple[str, ...]:
    """Return a name's words without case, accents or joining marks. Signs stay: "CD4+" is not "CD4-"."""
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return tuple(_GAP.sub(" ", "".join(letters).casefold().rstrip(".")).split())


def near_duplicates(events_of: Mapping[str, int]) -> dict[str, str]:
    """Map each doubtful spelling to the commoner one that it resembles, given each name's count."""
    commonest_first = sorted(events_of, key=lambda name: (-events_of[name], name))
    words_of = {name: plain_words(name) for name in commonest_first}
    usual: dict[str, str] = {}
    for name, words in words_of.items():
        usual.setdefault("".join(words), name)
    typos = _typos({word for words in words_of.values() for word in words if _LONG_WORD.fullmatch(word)})
    intended: dict[str, str] = {}
    for name, words in words_of.items():
        candidates = [
            other
            for place, word in enumerate(words)
            for typo in typos.get(word, ())
            if (other := usual.get("".join([*words[:place], typo, *words[place + 1 :]])))
            and events_of[other] >= RARER_BY * events_of[name]
        ]
        first = usual["".join(words)]
        other = first if first != name else max(candidates, key=events_of.__getitem__, default=name)
        if other != name:
            intended[name] = intended.get(other, other)
    return intended


def _typos(words: set[str]) -> dict[str, list[str]]:
    """Return, for each word, those that one wrong, missing, extra or swapped letter turns it into."""
    from rapidfuzz.distance import OSA

    # Such words become equal when at most one letter is dropped from each, which spares trying all pairs.
    alike = defaultdict(list)
    for word in sorted(words):
        for shortened in set(_shortened(word)):
            alike[shortened].append(word)
    typos: dict[str, list[str]] = defaultdict(list)
    for group in alike.values():
        for word in group:
            typos[word] += [other for other in group[:_MAX_NEIGHBOURS] if OSA.distance(word, other) == 1]
    return {word: sorted(set(others)) for word, others in typos.items()}


def _shortened(word: str) -> Iterator[str]:
    yield word
    for place in range(len(word)):
        yield word[:place] + word[place + 1 :]
