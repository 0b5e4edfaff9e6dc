"""Tells a drug's dose from a test's result, which a log keeps in the same column."""

import re

from mining.engines.logs.activities import hints

_AMOUNT = r"[0-9][0-9.,/ -]*"
# Grams and millilitres are not among these, since a baby is weighed and urine is measured in them.
_DOSE = re.compile(
    rf"{_AMOUNT}(?:(?:m|mc|[uµμ])g|gm|meq|iu|units?|tab(?:let)?s?|caps?(?:ules?)?|puffs?)"
    r"(?:/(?:kg|m2))?(?:/(?:min|hr?|hour))?",
    re.IGNORECASE,
)
_CONCENTRATION = re.compile(r"/ ?[dm]?l\b", re.IGNORECASE)
_VOLUME = re.compile(rf"{_AMOUNT}(?:m?l|cc|bags?|vials?|syr(?:inges?)?)(?:/\w+)?", re.IGNORECASE)


def is_dose(activity: str, result: str) -> bool:
    """Tell whether a result is an amount given: by its unit, or by a name such as "Drug: Heparin"."""
    if not result[:1].isdigit():
        return False
    kind, has_kind, _ = activity.partition(":")
    return bool(
        _DOSE.fullmatch(result)
        or (has_kind and hints.is_medication(kind) and not _CONCENTRATION.search(result))
    )


def is_volume(dose: str) -> bool:
    """Tell whether a dose is that of a fluid, such as a flush or what a drug is diluted in."""
    return bool(_VOLUME.fullmatch(dose))
