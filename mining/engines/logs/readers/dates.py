"""Parses written dates in each possible order of day, month and year."""

import re
from datetime import date

from mining.engines.logs.readers.columns import words_of
from mining.engines.logs.readers.options import DayOrder

ANY_ORDER = "any"

# English, French, German, Spanish, Italian, Dutch and Portuguese, without accents.
_MONTH_NAMES = (
    "january janvier januar janner enero gennaio januari janeiro",
    "february fevrier februar febrero febbraio februari fevereiro",
    "march mars marz mrz marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # June or July.
}
_WEEKDAYS = words_of(
    "monday tuesday wednesday thursday friday saturday sunday lundi mardi mercredi jeudi vendredi samedi "
    "dimanche montag dienstag mittwoch donnerstag freitag samstag sonntag"
)
_FILLERS = {"st", "nd", "rd", "th", "er", "of", "de", "tues", "thur", "thurs", *_WEEKDAYS}
_FILLERS |= {weekday[:3] for weekday in _WEEKDAYS} - set(MONTHS)
_PART = re.compile(r"[0-9]+|[^0-9]+")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_DASHED_SHORT = re.compile(r"\d\d-\d\d-\d\d")


def possible_dates(text: str, order: DayOrder | None = None) -> dict[str, date]:
    """Return the dates that the text can be, by day order; under ANY_ORDER if its spelling settles that."""
    if _ISO.fullmatch(text):  # Birth dates come by the ten thousand.
        return {ANY_ORDER: day} if (day := _date(*text.split("-"))) else {}
    parts = [part for word in words_of(text[:60]) for part in _PART.findall(word) if part not in _FILLERS]
    if len(parts) != 3:
        return {}
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        spellings = {ANY_ORDER: (first, second, third)}
    elif first in MONTHS:
        spellings = {ANY_ORDER: (third, first, second)}
    elif second in MONTHS:
        spellings = {ANY_ORDER: (third, second, first)}
    else:
        spellings = {"day": (third, second, first), "month": (third, first, second)}
        # Unless told so, only 24-01-15 is suspected of a year in front: 24/01/15 ends with its year.
        if order == "year" or _DASHED_SHORT.fullmatch(text):
            spellings["year"] = (first, second, third)
    return {name: day for name, spelling in spellings.items() if (day := _date(*spelling))}


def in_words(day: date) -> str:
    return f"{day.day} {_MONTH_NAMES[day.month - 1].split()[0].capitalize()} {day.year}"


def _date(year: str, month: str, day: str) -> date | None:
    try:
        number = int(year)
        if len(year) == 2:
            number += 1900 if number >= 69 else 2000  # As POSIX has it.
        elif len(year) != 4 or number < 1000:
            return None
        return date(number, MONTHS.get(month) or int(month), int(day)) if len(day) <= 2 else None
    except (ValueError, OverflowError):
        return None
