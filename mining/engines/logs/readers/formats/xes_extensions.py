"""What IEEE 1849 (XES) says of a log's attributes: classifiers, times and the BPAF lifecycle."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.columns import guess_column
from mining.engines.logs.writing import DATE_ONLY
from mining.engines.words import quoted

NAME = "concept:name"
CASE_PREFIX = "case:"
_TIME, _TRANSITION, _STATE = "time:timestamp", "lifecycle:transition", "lifecycle:state"
# XES gives an event one time. These are the names under which pm4py, Disco and Apromore add the other.
_STARTS = ("start_timestamp", "time:start_timestamp", "time:start", "start_time")
_ENDS = ("end_timestamp", "time:end_timestamp", "time:end", "time:complete", "complete_timestamp", "end_time")
# A state of BPAF takes the transition of the first of these that it begins with.
_BPAF = {
    "open.running.suspended": "suspend",
    "open.running": "start",
    "open.notrunning.suspended": "suspend",
    "open": "schedule",
    "closed.cancelled": "ate_abort",
    "closed": "complete",
    "completed": "complete",
}


def roles_of(frame: pl.DataFrame, classified: Collection[str]) -> dict[str, str]:
    """Return the columns that hold each part of an event. No attribute of a log's own displaces them."""
    roles = {"case": CASE_PREFIX + NAME}
    if activity := NAME if NAME in frame else next(iter(classified), None):
        roles["activity"] = activity
    if _TIME in frame:
        start, end = guess_column(frame.columns, _STARTS), guess_column(frame.columns, _ENDS)
        # With a lifecycle, each row is a start or an end already.
        is_paired = _TRANSITION in frame and "start" in frame[_TRANSITION].unique().str.to_lowercase()
        if start and not is_paired and _is_of_each_event(frame, start):
            roles |= {"start": start, "end": end or _TIME}
        else:
            roles |= {
                "start": _TIME,
                "end": end if end and not is_paired and _is_of_each_event(frame, end) else "",
            }
    elif not any(_is_time_of_every_event(frame, column) for column in frame.columns):
        roles |= {"start": "", "end": ""}
    return roles


def _is_time_of_every_event(frame: pl.DataFrame, column: str) -> bool:
    """Tell a log's own name for the timestamp from a date that some events have, such as a deadline."""
    if guess_column([column], (*synonyms.START, *synonyms.END, *synonyms.TIME)):
        return True
    dated = frame[column].str.contains(r"[0-9][-/. ]\w+[-/. ][0-9]").sum()
    return dated > 0.9 * frame.height and _is_of_each_event(frame, column)


def with_bare_dates(frame: pl.DataFrame) -> pl.DataFrame:
    """Cut the time of day off each timestamp that an export marked as only a date."""
    if DATE_ONLY not in frame or _TIME not in frame:
        return frame
    time = pl.col(_TIME)
    bare = pl.when(pl.col(DATE_ONLY) == "true").then(time.str.head(10)).otherwise(time)
    return frame.with_columns(bare).drop(DATE_ONLY)


def _is_of_each_event(frame: pl.DataFrame, column: str) -> bool:
    """Return whether a time can be each event's own, and is not the case's, repeated on all its events."""
    values, cases = frame[column], frame[CASE_PREFIX + NAME]
    is_next = (cases == cases.shift()) & values.is_not_null() & values.shift().is_not_null()
    return not is_next.any() or bool((is_next & (values != values.shift())).any())


def with_classifiers(
    frame: pl.DataFrame, classifiers: Mapping[str, str], notes: list[str]
) -> tuple[pl.DataFrame, list[str]]:
    """Add a column for each classifier of several attributes. Also return every classifier's column."""
    column_of: dict[tuple[str, ...], str] = {}
    offers = []
    for name, text in classifiers.items():
        # A start and its completion become one event, so the lifecycle cannot tell activities apart.
        keys = tuple(key for key in _keys(text, frame.columns) if key not in (_TRANSITION, _STATE))
        if not keys or keys in column_of:
            continue
        column = keys[0]
        if len(keys) > 1:
            other_roles = {*synonyms.EVERY_NAME} - {*synonyms.ACTIVITY}
            is_taken = guess_column([name], [*frame.columns, *other_roles])
            column = f"classifier:{name}" if is_taken else " ".join(name.split())
            parts = [frame[key] for key in keys]
            frame = frame.with_columns(pl.concat_str(parts, separator="+", ignore_nulls=True).alias(column))
        column_of[keys] = column
        if column != NAME:
            offers.append(quoted(column) + f" ({' + '.join(map(quoted, keys))})" * (len(keys) > 1))
    if offers:
        notes.append(f"By the log’s classifiers, the activity can also be: {', '.join(offers[:10])}.")
    return frame, list(column_of.values())


def _keys(text: str, columns: Collection[str]) -> list[str]:
    """Split a classifier's keys. One with a space should be quoted, but older tools leave it bare."""
    words = [inner or bare for inner, bare in re.findall(r"'([^']*)'|(\S+)", text)][:20]
    keys = []
    while words:
        length = next((size for size in range(len(words), 1, -1) if " ".join(words[:size]) in columns), 1)
        keys.append(" ".join(words[:length]))
        words = words[length:]
    return [key for key in keys if key in columns]


def with_standard_transitions(frame: pl.DataFrame) -> pl.DataFrame:
    """Give each event that has a state of BPAF the transition of the standard model."""
    source = _STATE if _STATE in frame else _TRANSITION
    if source not in frame:
        return frame
    steps = {text: found for text in frame[source].unique().drop_nulls() if (found := _transition(text))}
    if not any("." in text for text in steps) and (source == _TRANSITION or not steps):
        return frame
    step = pl.lit(frame[source].replace_strict(steps, default=None, return_dtype=pl.String))
    instance = [name for name in (CASE_PREFIX + NAME, NAME, "concept:instance") if name in frame]
    rows = frame.select(*instance, step=step, state=pl.lit(frame[source]).str.to_lowercase())
    step, state = pl.col("step"), pl.col("state")
    before = pl.when(step != "schedule").then(state).forward_fill().shift().over(instance)
    has_run = (
        pl.when(step.is_in(["start", "complete", "ate_abort"]))
        .then(step)
        .forward_fill()
        .shift()
        .over(instance)
    )
    # Running again after a suspension, or in a finer state, starts nothing new.
    resumes = (step == "start") & (has_run == "start") & (before != state)
    transitions = rows.select(pl.when(resumes).then(pl.lit("resume")).otherwise(step)).to_series()
    given = frame[_TRANSITION].fill_null(frame[source]) if _TRANSITION in frame else frame[source]
    return frame.with_columns(transitions.fill_null(given).alias(_TRANSITION))


def _transition(state: str) -> str | None:
    state = state.strip().lower() + "."
    return next((step for prefix, step in _BPAF.items() if state.startswith(prefix + ".")), None)
