"""Recounts what precedes an event from a log's raw events, by the patterns' words alone."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_findings import log_findings
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.time_units import DAY, HOUR, MINUTE

UNITS = {"min": MINUTE, "h": HOUR, "d": DAY}


def sepsis_cases(path: Path) -> dict[str, list[Event]]:
    cases = defaultdict(list)
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter=";"):
            time = datetime.fromisoformat(row["Complete Timestamp"].replace("/", "-")) - datetime(1970, 1, 1)
            result = row.get(row["Activity"], "")
            cases[row["Case ID"]].append(
                Event(row["Activity"], time // timedelta(microseconds=1), None, result)
            )
    return cases


def times_of(step: str, events: Sequence[Event]) -> list[int]:
    """Return when a step happens, going by its words alone."""
    if limit := re.fullmatch(r"(.+) (?:of (\S+) or more|under (\S+))", step):
        low, high = float(limit[2] or "-inf"), float(limit[3] or "inf")
        return [
            it.start
            for it in events
            if it.activity == limit[1] and it.result and low <= float(it.result) < high
        ]
    if delay := re.fullmatch(r"(.+) (within|over) (\d+) (\w+) (?:of|after) (.+)", step):
        first, since = (min(times_of(delay[at], events), default=None) for at in (1, 5))
        if first is None or since is None or first <= since:
            return []
        return [first] * ((first - since > int(delay[3]) * UNITS[delay[4]]) == (delay[2] == "over"))
    return [it.start for it in events if it.activity == step]


def has(pattern: str, events: Sequence[Event]) -> bool:
    time = -np.inf
    for step in pattern.split(" > "):
        time = min((it for it in times_of(step, events) if it > time), default=np.inf)
    return time < np.inf


def recount(cases: Mapping[str, Sequence[Event]], outcome: str, ends: Collection[str]) -> list[str]:
    """Check the matching and every leading pattern's figures. Return the findings."""
    query = LogQuery.checked({"task": "emerging", "outcome_activity": outcome, "permutations": 999})
    found = log_findings(find_patterns(EventLogInput(EventLog.of(cases), query)))
    mined, sets = found.result.mining_input, defaultdict(list)
    assert isinstance(mined, EventLogInput) and mined.matched_sets
    for place, own in zip(mined.patients, mined.matched_sets.set_of, strict=True):
        sets[own].append(sorted(cases[mined.log.case_ids[place]], key=lambda it: it.start))
    sides = []
    for members in sets.values():
        group, rest = (
            [it for it in members if bool(times_of(outcome, it)) == side] for side in (True, False)
        )
        onsets = [min(times_of(outcome, it)) for it in group]
        endings = [next((event for event in it if event.activity in ends), it[-1]) for it in group + rest]
        lengths = [end.start - it[0].start for end, it in zip(endings, group + rest, strict=True)]
        if endings[0].start < onsets[0]:
            assert len({it.activity for it in endings}) == 1 and max(lengths) < 1.16 * min(lengths)
            cuts = [
                end.start + min(it - own.start for it, own in zip(onsets, endings, strict=False))
                for end in endings
            ]
            cuts = cuts[len(group) :]
        else:
            (time,) = {onset - it[0].start for onset, it in zip(onsets, group, strict=True)}
            assert min(lengths) >= time
            cuts = [it[0].start + time for it in rest]
        before = [
            [it for it in case if it.start < cut]
            for case, cut in zip(group + rest, onsets + cuts, strict=True)
        ]
        sides.append((before[: len(group)], before[len(group) :]))
    assert mined.sides == tuple(sum(len(it[side]) for it in sides) for side in (0, 1))
    assert mined.sides[0] > 0.85 * sum(bool(times_of(outcome, it)) for it in cases.values())
    table = found.table()
    for row in table[[*found.leading, *range(0, len(table), 1 + len(table) // 15)]].rows(named=True):
        cells = np.array(
            [[(sum(has(row["pattern"], it) for it in side), len(side)) for side in own] for own in sides]
        )
        (a, group), (c, rest) = cells.transpose(1, 2, 0)
        assert (row["in_group"], row["in_rest"]) == (a.sum(), c.sum()), row["pattern"]
        with np.errstate(divide="ignore"):
            ratio = (a * (rest - c) / (group + rest)).sum() / (c * (group - a) / (group + rest)).sum()
        assert np.isclose(row["adjusted_odds_ratio"], ratio)
    return table[found.leading].filter(finding=1)["pattern"].to_list()
