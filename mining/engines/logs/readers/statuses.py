"""Finds the rows that a status marks as not done: cancelled, rewritten, not given, missed and so on."""

import re
from collections.abc import Iterable

import polars as pl

from mining.engines.logs.readers.columns import key_of, words_of

SAMPLE_ROWS = 1000
MAX_STATUSES = 50

# The patterns match a text without case, accents or spaces, from its first letter.
_CANCELLED = (
    "cancel+(?:ed|ad|$)|cancel+ation$|rewritten|(?:entered)?inerror|voided|annul|anulad|storn|abgesagt|"
    "ausgefallen|geannuleerd|vervallen|avbokad|aflyst|avlyst|peruttu"
)
_NEGATED = (
    "(?:not|non|no|nao|nicht|niet|ej|ikke)(?:given|done|administ|admin$|performed|taken|collected|started|"
    "applied|flushed|infused|dispensed|attended|erschienen|verschenen|venu|acud|presentat|"
    "reali[sz]|donne|fait|effectue|gegeben|verabreicht|durchgefuhrt|erbracht|gegeven|"
    "toegediend|uitgevoerd|somministrat|eseguit|efectuad|give[nt]|gitt|utford)"
)
_NOT_DONE = re.compile(
    f"(?:order|dose|test|appointment|patient|hospital)?(?:{_CANCELLED}|{_NEGATED}|missed|noshow|didnotattend)"
)
# These may also answer a question, as in "marital status: declined".
_DOUBTFUL = re.compile(
    "(?:patient|dose)?(?:refus|declined|omitted|omis$|omitid|withheld|held$|holddose|void$|deleted|dna$|"
    "rescheduled|postponed|verschoben|reportee?$|"
    "skipped|rejected|verweigert|abgelehnt|geloscht|geweigerd|rechazad|rifiutat|supprime)"
)
# These say "not yet" only beside rows that were done. Beside "emergency", "planned" is a kind of admission.
_PLANNED = re.compile(
    "(?:scheduled|booked|planned|(?:over)?due|pending|(?:ge|ein)?plant|gepland|terminiert|ausstehend|"
    "planifiee?|prevue?|programmee|enattente|programad[oa]|pendiente|pendente|prenotat[oa]|pianificat[oa])$"
)
_DONE = re.compile(
    "given|done|administ|perform|complet|finish|final|ended|attended|seen|resulted|verified|valid|confirmed|"
    "corrected|amended|prelim|active|running|started|stopped|paused|changed|discontinued|dispensed|applied|"
    "flushed|taken|ok$|reali[sz]|donne|fait$|effectue|termine|gegeben|verabreicht|durchgefuhrt|erledigt|"
    "erbracht|abgeschlossen|gegeven|toegediend|uitgevoerd|afgerond|somministrat|eseguit|efectuad"
)
_GIVEN = re.compile("given$|administered$")
_STATUS_NAME = re.compile("status|state$|statut|etat|estado|stato$|zustand|situacao")
_CANCELLED_NAME = re.compile(r"cancel+(?:ed)?(?:flag|ind|yn)?$|annulee?$|storn(?:o|iert)(?:kz)?$|geannuleerd|"
                             r"notgiven$|notdone$|voided$|deleted$|inerror$|^error$")  # fmt: skip
_DONE_NAME = re.compile("(?:is|was)?(?:given|administered|performed|attended)$")
_YES = {"yes", "y", "true", "t", "1", "x", "ja", "j", "oui", "o", "si"}
_NO = {"no", "n", "false", "f", "0", "nein", "nee", "non"}


def not_done(column: pl.Series) -> list[str]:
    """Return the values of a status column that say that their rows did not happen."""
    values = column.unique().drop_nulls().sort().to_list()
    if answers := _answers_of_flag(column.name, values):
        return [value for value in values if key_of(value) in answers]
    return [value for value in values if _NOT_DONE.match(key_of(value)) or _DOUBTFUL.match(key_of(value))]


def not_yet_done(column: pl.Series) -> list[str]:
    """Return the values of a status column that say that their rows are still to happen."""
    keys = {value: key_of(value) for value in column.unique().drop_nulls().sort()}
    has_done = any(map(_DONE.match, keys.values()))
    return [value for value, key in keys.items() if has_done and _PLANNED.match(key)]


def is_history(column: pl.Series, cases: pl.Series) -> bool:
    """Return whether cases have a row for each status that they pass through, as "booked" and "completed"."""
    rows = pl.DataFrame({"case": cases, "planned": column.is_in(not_yet_done(column))}).drop_nulls()
    begun = (
        rows.group_by("case").agg(pl.sum("planned"), rows=pl.len()).filter(pl.col("planned") < pl.col("rows"))
    )
    return (begun["planned"] > 0).sum() > 0.9 * begun.height


def status_column(columns: Iterable[pl.Series], cases: pl.Series | None = None) -> str | None:
    """Return the column that says whether each row happened, if there is one."""
    found = [column for column in columns if _is_status(column) and not _is_about_cases(column, cases)]
    best = max(found, key=lambda column: (bool(not_done(column)), bool(not_yet_done(column))), default=None)
    return None if best is None else best.name


def _answers_of_flag(name: str, values: list[str]) -> set[str]:
    """Return the answers that mean "not done", in a column of yes and no such as "cancelled" or "given"."""
    if not {key_of(value) for value in values} <= _YES | _NO:
        return set()
    return _YES if _CANCELLED_NAME.search(key_of(name)) else _NO if _DONE_NAME.match(key_of(name)) else set()


def _is_status(column: pl.Series) -> bool:
    sample = column.head(SAMPLE_ROWS).drop_nulls().rename("value")
    if sample.n_unique() > MAX_STATUSES or words_of(column.name)[:1] == ("case",):
        return False
    counts = dict(sample.value_counts().rows())
    if _answers_of_flag(column.name, list(counts)):
        return column.n_unique() <= MAX_STATUSES
    known = sum(
        count
        for value, count in counts.items()
        if any(words.match(key_of(value)) for words in (_DONE, _NOT_DONE, _DOUBTFUL, _PLANNED))
    )
    is_named = bool(_STATUS_NAME.search(key_of(column.name)))
    if not (is_named or known >= 0.8 * len(sample) > 0):
        return False
    values = column.unique().drop_nulls()
    if len(values) > MAX_STATUSES:
        return False
    keys = [key_of(value) for value in values]
    is_mostly_known = known >= len(sample) / 2 and any(map(_DONE.match, keys))
    is_about_doses = any(map(_GIVEN.match, keys))  # "Held" and "refused" are then no mere answers.
    return any(map(_NOT_DONE.match, keys)) or ((is_named or is_about_doses) and is_mostly_known)


def _is_about_cases(column: pl.Series, cases: pl.Series | None) -> bool:
    """Tell a status of the whole case, as of a cancelled operation whose earlier steps did happen."""
    if cases is None or not (marks := not_done(column) or not_yet_done(column)):
        return False
    by_case = (
        pl.DataFrame({"case": cases, "marked": column.is_in(marks).fill_null(False)})
        .group_by("case")
        .agg(pl.sum("marked"), rows=pl.len())
        .filter(pl.col("marked") > 0)
    )
    return bool((by_case["marked"] == by_case["rows"]).all() and by_case["rows"].sum() > 1.5 * by_case.height)
