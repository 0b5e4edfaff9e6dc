"""Every task, on every route and in stock clingo, against brute force."""

import random

import numpy as np
import pytest

from careweb.errors import Refusal
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns import search
from mining.engines.patterns.asp import solving
from mining.engines.patterns.asp.bundle import bundle_files
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.on_logs.groups import Group
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.time_units import HOUR
from tests.engines.patterns import reference
from tests.engines.patterns.stock_clingo import patterns_as_terms, patterns_from_bundle


def study(raw, **settings):
    return find_patterns(ClaimsInput(raw.claims(), ClaimsQuery.checked(settings)))


def test_counting_agrees_with_brute_force():
    with_patterns = 0
    for seed in range(150):
        raw = reference.random_raw(seed)
        findings = study(raw, **reference.random_settings(seed))
        expected = reference.expected(raw, findings.mining_input.query)
        assert reference.counts_in(pattern_table(findings)) == expected, seed
        assert findings.route == "counts" and not findings.cut_short
        with_patterns += bool(expected)
    assert with_patterns > 110


@pytest.mark.parametrize("seed", range(12))
def test_routes_and_bundle_give_one_answer(seed, tmp_path):
    raw, settings = reference.random_raw(seed), reference.random_settings(seed)
    fast = study(raw, **settings)
    for route in ("candidates", "full"):
        slow = study(raw, **settings, route=route)
        assert slow.route == route
        assert pattern_table(slow).equals(pattern_table(fast))
        assert slow.family.rows() == fast.family.rows()
    files = bundle_files(fast.mining_input, fast.rules, fast.sequences)
    assert patterns_from_bundle(files, tmp_path) == patterns_as_terms(fast)


def test_the_family_is_every_shape_with_enough_patients_in_either_window():
    raw = reference.random_raw(3)
    findings = study(raw, outcome=["G40", "G41"], window=10, min_support=3, switches=1)
    query = findings.mining_input.query
    found = reference.supports(reference.windows(raw, query), 4)
    family = [
        p
        for p, (case, control) in found.items()
        if len(case | control) >= 3 and reference.has_shape(p, query)
    ]
    assert len(findings.family) == len(family) > len(findings.patterns)
    assert findings.frequent == sum(len(case) >= 3 for case, _ in found.values())


def test_a_gap_limit_can_make_a_pattern_by_removing_its_control_match():
    deliveries = [("a", day, drug, 1) for day, drug in [(0, "21"), (9, "22"), (12, "21"), (13, "22")]]
    raw = reference.Raw(deliveries, [("a", 20, "G40")])
    settings = {"outcome": ["G40"], "window": 10, "min_support": 1}
    assert not len(study(raw, **settings).patterns)
    assert pattern_table(study(raw, **settings, max_gap=2))["pattern"].to_list() == [
        "N03AG01/2/brand > N03AG01/2/generic"
    ]


def test_neither_names_nor_row_order_sway_the_result():
    raw = reference.random_raw(1, patients=60)
    other = reference.Raw(*([(row[0][::-1], *row[1:]) for row in rows[::-1]] for rows in vars(raw).values()))
    settings = {"outcome": ["G40"], "window": 10, "min_support": 3}
    table = pattern_table(study(raw, **settings))
    assert table["adjusted_odds_ratio"].n_unique() > 2
    assert table.equals(pattern_table(study(other, **settings)))


def test_too_many_patterns_leave_a_whole_answer_for_shorter_ones(monkeypatch):
    raw, settings = reference.random_raw(2), {"outcome": ["G40", "G41"], "window": 10, "min_support": 1}
    shorter = pattern_table(study(raw, **settings, max_length=2))
    monkeypatch.setattr(search, "MAX_PATTERNS", 50)
    findings = study(raw, **settings)
    assert "none longer than 2" in findings.cut_short
    assert pattern_table(findings).equals(shorter)


def test_clingo_cut_short_is_marked_and_gives_no_adjusted_p(monkeypatch):
    monkeypatch.setattr(solving, "MAX_ANSWERS", 40)
    findings = study(reference.random_raw(2), outcome=["G40", "G41"], window=10, min_support=1, route="full")
    assert "may be missing" in findings.cut_short and len(findings.family) == 40
    assert pattern_table(findings)["p_adjusted"].null_count() == len(findings.patterns) > 0


def test_counting_goes_on_across_batches():
    """Enough patterns to fill the kernel's batch several times."""
    log = EventLog.of(
        {"a": [Event(f"{item:02}", (60 * turn + item) * HOUR) for turn in range(3) for item in range(60)]}
    )
    findings = find_patterns(EventLogInput(log, LogQuery(min_support=1)))
    assert len(set(findings.patterns.rows())) == len(findings.patterns) == 60 + 60**2 + 60**3


def random_cases(seed):
    chance = random.Random(seed)
    names = ["a", "b", 'c "d"', "Ünï", "end"]
    return [
        {(0, "a")} | {(chance.randrange(14), chance.choice(names)) for _ in range(chance.randrange(12))}
        for _ in range(16)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_event_logs(seed, tmp_path):
    cases, task = random_cases(seed), reference.random_settings(seed)["task"]
    log = EventLog.of(
        {str(n): [Event(name, (n + hour) * HOUR) for hour, name in case] for n, case in enumerate(cases)}
    )
    gap = [None, 3][seed % 2]
    settings = {"task": task, "min_support": 1 if seed == 0 else 3, "growth": 1.2, "window_hours": 3}
    query = LogQuery(**settings, outcome_activity="end", max_gap_hours=gap)
    pairs, sides = [(case, set()) for case in cases], (1, 1)
    ends = [min((hour for hour, name in case if name == "end"), default=None) for case in cases]
    if task == "case-crossover":
        pairs = [
            ({e for e in case if end - 3 <= e[0] < end}, {e for e in case if end - 6 <= e[0] < end - 3})
            for case, end in zip(cases, ends, strict=True)
            if (end or 0) >= 6
        ]
    elif task == "emerging":
        pairs = [
            (set(), case) if end is None else (case, set()) for case, end in zip(cases, ends, strict=True)
        ]
        sides = len(ends) - ends.count(None), ends.count(None)
    kept = reference.kept_by_task(reference.supports(pairs, 3, gap), query, sides)
    group = Group(np.array([end is not None for end in ends]))
    findings = find_patterns(EventLogInput(log, query, group))
    table = pattern_table(findings)
    first_counts = {text: counts[0] for text, counts in reference.counts_in(table).items()}
    assert first_counts == {
        " > ".join(pattern): len(case - control) for pattern, (case, control) in kept.items()
    }
    assert kept
    assert pattern_table(
        find_patterns(EventLogInput(log, query.model_copy(update={"route": "full"}), group))
    ).equals(table)
    files = bundle_files(findings.mining_input, findings.rules, findings.sequences)
    assert patterns_from_bundle(files, tmp_path) == patterns_as_terms(findings)


def test_a_log_study_names_what_it_lacks():
    log = EventLog.of({"1": [Event("Triage", 0)], "2": [Event("Triage", 0)]})
    with pytest.raises(Refusal, match="No activity is called “Surgery”"):
        EventLogInput(log, LogQuery(required=("Surgery",)))
    with pytest.raises(Refusal, match="one group of cases against the rest"):
        EventLogInput(log, LogQuery(task="emerging"))
    with pytest.raises(Refusal, match="every case or none"):
        EventLogInput(log, LogQuery(task="emerging"), Group(np.ones(2, bool)))
