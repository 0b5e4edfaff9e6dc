"""Finds what a case is: the rows of a table of stays, or else a key that the tables share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.links import Link, Links
from mining.engines.logs.recipes.proposing.profiles import USUAL, Profile, mean, median, spread
from mining.engines.time_units import DAY, HOUR

MAX_CANDIDATES = 4
MAX_ROWS_PER_CASE = 1.5  # In a sheet of visits that names only the patient, some of whom come again.


@dataclass(frozen=True)
class CaseChoice:
    """The column that tells cases apart. Unless its table `lists_cases`, it only shows what the key is."""

    table: Profile
    key: Column | None  # None in a table of stays that does not number them.
    patient: Column | None = None
    lists_cases: bool = True
    rows: Profile | None = None  # What differs between a case's rows, if the table has several.


def choose_cases(profiles: Sequence[Profile], links: Links, wanted: str | None) -> CaseChoice | None:
    """Return the likeliest cases, or those of the column that the user named."""
    tables = profiles if wanted else likeliest_stays(profiles)
    scored = [found for table in tables if (found := _as_stays(table, profiles, links, wanted))]
    if scored:
        return max(scored, key=lambda found: found[0])[1]
    moves = (_as_moves(table, profiles, links) for table in tables if not wanted)
    return next(filter(None, moves), None) or _shared_key(profiles, links, wanted)


def likeliest_stays(profiles: Sequence[Profile]) -> list[Profile]:
    """Return the few tables that are worth comparing with all the others."""

    def merit(table: Profile) -> int:
        has_key = any(hints.STAY(key.name) and key.is_unique for key in table.key_columns)
        return 2 * has_key + hints.STAY(table.name) + bool(table.span)

    timed = [table for table in profiles if table.moments and not table.lists_people]
    timed = sorted(timed, key=lambda table: (-merit(table), table.height / table.share))[:MAX_CANDIDATES]
    return [table for table in timed if merit(table) > merit(timed[0]) - 3]


def likeliest_key(table: Profile) -> Column | None:
    """Return the key whose rows lie closest together in time, or else one that tells the rows apart."""
    if not table.moments:
        return None
    keys = [each for each in table.key_columns if each.filled > 0.95 and not (each.is_words or each.is_unit)]
    times = max(table.moments, key=lambda moment: moment.filled >= USUAL).times

    def duration(key: Column) -> float:
        rows = pl.DataFrame({"key": key.keys, "time": times})
        spans = rows.group_by("key").agg(span=pl.max("time") - pl.min("time"), rows=pl.len())
        return median(spans.filter(pl.col("rows") > 1)["span"])

    several = [each for each in keys if 1 < each.distinct < each.count / MAX_ROWS_PER_CASE]
    several = [each for each in several if each.distinct > 5 or hints.STAY(each.name) or not each.is_number]
    if repeated := [each for each in several if duration(each) < spread(times) / 10]:
        return min(repeated, key=lambda each: (not hints.STAY(each.name), duration(each), -each.distinct))
    distinct = [
        each
        for each in keys
        if each.distinct > each.count / MAX_ROWS_PER_CASE
        and (not each.is_number or each.is_counter or hints.KEY(each.name) or each.share("^.{5}") > 0.9)
    ]
    return max(
        distinct, key=lambda each: (each.is_unique, hints.STAY(each.name), not each.is_counter), default=None
    )


def _as_stays(
    table: Profile, profiles: Sequence[Profile], links: Links, wanted: str | None
) -> tuple[float, CaseChoice] | None:
    """Score a table as the list of stays, by the tables whose rows fall within its rows."""
    if table.lists_people or not any(moment.filled >= USUAL for moment in table.moments):
        return None
    others = [other for other in profiles if other is not table]
    key = _own_key(table, others, links, wanted)
    if wanted and not key:
        return None
    patient = _patient(table, key, others, links)
    has_episodes = bool(patient and _are_episodes(table, patient))
    if not (has_episodes or key) or (key and hints.ROW(key.name) and not (has_episodes or table.span)):
        return None
    score, timed, reached = 0.0, 0, 0
    for other in others:
        weight = _weight(other, table, key, others, links) if key else 0
        if not weight and has_episodes and (link := links.best(other, table, patient)):
            weight = 0.6 * _is_within(link, table) * bool(other.moments)
        above = links.best(table, other)
        if above and above.is_close and above.column is not key:
            score -= above.column.filled  # Its rows are parts of the other table's.
        if other.moments and not other.lists_people and (weight or not above):
            timed, reached = timed + 1, reached + bool(weight)
        score += weight if other.moments else weight / 2
    is_named = hints.STAY(table.name) or bool(key and hints.STAY(key.name))
    is_stay = score > 0 or (bool(table.span) and (has_episodes or is_named))
    if 2 * reached < timed or not is_stay or not (reached or table.span):
        return None
    if table.span:  # Of a stay and the operation in it, the stay is the longer.
        score += 0.5 + 0.2 * math.log10(1 + table.span[0].until(table.span[1]) / HOUR)
    return score + 0.6 * is_named + 0.2 * bool(patient) - 0.5 * (not key), CaseChoice(table, key, patient)


def _as_moves(table: Profile, profiles: Sequence[Profile], links: Links) -> CaseChoice | None:
    """Take stays from a table of their parts, if another table has only the patient to go by."""
    key = likeliest_key(table)
    if not key or key.is_unique or table.lists_people or hints.PATIENT(key.name):
        return None
    if not any(each.is_words and each.is_move for each in table.columns.values()) and not (
        hints.STAY(key.name) and table.span
    ):
        return None
    others = [other for other in profiles if other is not table]
    patient = _patient(table, key, others, links)
    timed = [other for other in others if other.moments and not other.lists_people]
    if patient and any(
        links.best(each, table, patient) and not links.best(each, table, key) for each in timed
    ):
        return CaseChoice(table, key, patient, rows=table)
    return None


def _weight(other: Profile, table: Profile, key: Column, others: Sequence[Profile], links: Links) -> float:
    """Return how firmly a table's rows belong to those of the supposed table of stays."""
    if link := links.best(other, table, key):
        return _is_within(link, table)
    for middle in others:
        if middle is not other and (link := links.best(middle, table, key)) and links.best(other, middle):
            return 0.9 * link.column.filled * _is_within(link, table) * (not middle.lists_people)
    return 0


def _is_within(link: Link, table: Profile) -> float:
    return 1 if link.is_close or link.closeness is None else 0.5 * bool(table.span)


def _own_key(table: Profile, others: Sequence[Profile], links: Links, wanted: str | None) -> Column | None:
    def merit(key: Column) -> tuple[float, ...]:
        referring = sum(links.best(other, table, key) is not None for other in others)
        is_patient = hints.PATIENT(key.name) or _refers_to_people(table, key, others, links)
        is_stay = hints.STAY(key.name) and not hints.PATIENT(key.name)
        return (is_stay + (referring > 0) - 0.5 * is_patient, referring, key.distinct, not key.is_counter)

    keys = [key for key in table.key_columns if (_is_called(key, wanted) if wanted else not key.is_words)]
    return max((key for key in keys if key.is_unique), key=merit, default=None)


def _patient(table: Profile, key: Column | None, others: Sequence[Profile], links: Links) -> Column | None:
    def merit(column: Column) -> float:
        shared = [link for other in others if (link := links.best(other, table, column))]
        evidence = 2.0 * hints.PATIENT(column.name) + 2 * _refers_to_people(table, column, others, links)
        variety = column.distinct / column.count
        if variety > 0.2 or any(link.is_close for link in shared):
            evidence += max((link.score for link in shared), default=0) / 4
            evidence += (
                any(link.column is column for other in others if (link := links.best(table, other))) / 2
            )
        return evidence and evidence + variety

    columns = [each for each in table.key_columns if each is not key and each.filled >= 0.9]
    columns = [each for each in columns if hints.PATIENT(each.name) or not (each.is_words or each.is_counter)]
    columns = [each for each in columns if not each.names_patients] or columns
    columns = [each for each in columns if hints.PATIENT(each.name)] or columns
    best = max(columns, key=merit, default=None)
    return best if best and merit(best) else None


def _refers_to_people(table: Profile, column: Column, others: Sequence[Profile], links: Links) -> bool:
    found = (links.best(table, other) for other in others if other.lists_people)
    return any(link and link.column is column for link in found)


def _are_episodes(table: Profile, patient: Column) -> bool:
    """Return whether a patient's rows lie days apart, as stays do and the moves within one do not."""
    if not table.span:
        return False
    start, end = table.span
    rows = pl.DataFrame({"patient": patient.keys, "start": start.times, "end": end.times}).drop_nulls()
    gaps = rows.sort("start").select((pl.col("start") - pl.col("end").shift()).over("patient")).to_series()
    return not gaps.count() or (median(gaps) > 2 * DAY and mean(gaps > 0) > 0.7)


def _shared_key(profiles: Sequence[Profile], links: Links, wanted: str | None) -> CaseChoice | None:
    """Return the key that most tables of events have. Of a stay's and a patient's, it is the stay's."""
    best, best_merit = None, (0.0, 0.0, 0.0)
    timed_tables = [each for each in profiles if each.moments and not each.lists_people]
    for table in timed_tables[: None if wanted else 2 * MAX_CANDIDATES]:
        for key in table.key_columns:
            if key.filled < 0.3 or (not _is_called(key, wanted) if wanted else key.is_words or key.is_unit):
                continue
            found = [(other, links.best(other, table, key)) for other in profiles if other is not table]
            shared = [(other, link) for other, link in found if link]
            is_named = hints.STAY(key.name) or hints.PATIENT(key.name)
            timed = sum(
                1 if is_named or link.closeness is None or link.is_close else 0.9
                for other, link in shared
                if other.moments and not other.lists_people
            )
            if shared or is_named or wanted:
                merit = (timed + 0.5 * is_named, hints.STAY(key.name) + (not key.is_counter), key.distinct)
                if merit > best_merit:
                    best, best_merit = CaseChoice(table, key, lists_cases=False), merit
    return best


def _is_called(column: Column, name: str | None) -> bool:
    return bool(name) and key_of(column.name) == key_of(name or "")
