"""Makes readable names for tables and events from the names of files and columns."""

import re

from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.dates import MONTHS
from mining.engines.logs.recipes.proposing import hints

_WORD = re.compile(r"(?:\b[^\W\d_]-)?[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILE_WORDS = {"export", "extract", "tbl", "table", "data", "file", "sheet", "part", "teil", "icd", "t", "q"}
_FILE_WORDS |= {"fact", "dim"}  # A data warehouse's.
_TIME_WORDS = (
    "timestamp|instant|datetime|time|date|dttm|offset|zeitpunkt|datum|uhrzeit|zeit|heure|fecha|hora|"
    "tijdstip|tijd"
)
_TIME_WORD = re.compile(rf"{_TIME_WORDS}|dt|ts|tm|at|of|de|d|f|data|ora")
_JOINED_TIME_WORD = re.compile(rf"(?<=..)(?:{_TIME_WORDS})$")
_DATE_OR_TIME = rf"(?:date(?: ?[/&] ?| and | )time|{_TIME_WORDS})"
_ABOUT_TIME = re.compile(rf"^{_DATE_OR_TIME} (?:of |de |d['’])?| {_DATE_OR_TIME}$", re.IGNORECASE)
_ABBREVIATIONS = {
    "adm": "admission", "admsn": "admission", "admit": "admitted", "disch": "discharged",
    "dschrg": "discharge", "dod": "death", "reg": "registration", "arr": "arrival", "dep": "departure",
    "ed": "ED", "er": "ER", "icu": "ICU", "hosp": "hospital", "ent": "entrée", "sor": "sortie",
    "entlass": "entlassung", "entlassungs": "entlassung", "opn": "opname", "ontsl": "ontslag",
}  # fmt: skip
_PLACES = "ed|er|icu|unit|hospital|hosp"
_JOINED = re.compile(rf"^({_PLACES})({'|'.join(_ABBREVIATIONS)}|in|out|discharge|stays?)$")
_PERIOD = re.compile(r"\bQ[1-4]\b|\b20[0-9]{2}\b")
_PHASES = {"start", "stop", "end", "in", "out", "begin", "debut", "fin", "ende", "von", "bis", "from", "to"}
_SINGULARS = {"gnoses$": "gnosis", "ies$": "y", "(?<![aiosu])s$": ""}


def table_name(stem: str) -> str:
    """Return what a table is called in every month: "Admissions" for "ADMISSIONS_2024_03"."""
    words = [word for word in _words(stem) if not word.isdigit()]
    words = [word for word in words if key_of(word) not in MONTHS] or words
    kept = [word for word in words if word.lower() not in _FILE_WORDS]
    return _sentence(kept) if len("".join(kept)) > 1 else stem


def is_period(name: str) -> bool:
    """Return whether a sheet is named after a month, a quarter or a year."""
    return any(key_of(word) in MONTHS for word in _words(name)) or bool(_PERIOD.search(name))


def noun_for(table: str) -> str:
    """Return what one row of a table is called, as "Prescription", or nothing if its name says nothing."""
    words = _words(re.sub(r"(?i)(?<=...) ?events$", "", table))
    if len(table) < 3 or not words or words[-1].isdigit() or key_of(table) in {*_FILE_WORDS, "events", "log"}:
        return ""
    words = _spelled_out(words)
    for plural, singular in _SINGULARS.items():
        words[-1], changes = re.subn(plural, singular, words[-1])
        if changes:
            break
    return _sentence(words)


def event_name(column: str, clock: str, table: str) -> str:
    """Return a name for the events of a column of times: "Discharged" for "dischtime"."""
    if hints.ANONYMOUS(clock or column):
        return clock or column
    words = stem_of(clock) or stem_of(column)
    if not words or all(word.lower() in _PHASES for word in words):
        words = [*noun_for(table).split(), *map(str.lower, words)]
    return _sentence(_spelled_out(words)) if words else column


def heading_name(heading: str) -> str:
    """Return a sheet's heading as an event's name: "Arrival" for "Time of arrival"."""
    if " " not in heading:
        return heading if stem_of(heading) == [heading] else event_name(heading, "", "")
    name = _ABOUT_TIME.sub("", heading)
    is_fragment = name.lower() in {*_PHASES, "zero"} or name.lower().startswith("to ")
    if name == heading or not name[:1].isalpha() or is_fragment:
        return heading
    return name[0].upper() + name[1:]


def stem_of(column: str) -> list[str]:
    """Return a column's words, less those that only say that it holds dates or times."""
    words = [word for word in _words(column) if not _TIME_WORD.fullmatch(word.lower())]
    return [
        _JOINED_TIME_WORD.sub("", word.lower() if word.isupper() and len(word) > 4 else word)
        for word in words
    ]


def _words(name: str) -> list[str]:
    return _WORD.findall(_HUMP.sub(" ", name))


def _spelled_out(words: list[str]) -> list[str]:
    parts = [part for word in words for part in (_JOINED.findall(word.lower()) or [[word]])[0]]
    return [_ABBREVIATIONS.get(part.lower(), part) for part in parts]


def _sentence(words: list[str]) -> str:
    """Join words with a capital in front. Short words in capitals are abbreviations, and stay."""
    text = " ".join(word if word.isupper() and len(word) <= 3 else word.lower() for word in words)
    return text[:1].upper() + text[1:]
