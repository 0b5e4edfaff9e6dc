"""Brute force, written from the definitions and sharing no code with the engine."""

import random
from dataclasses import dataclass
from itertools import combinations, pairwise

import polars as pl

from mining.engines.patterns.files.claims_builder import build_claims

DRUGS = {
    "3400900000011": ("N03AX14", "1", False),
    "3400900000012": ("N03AX14", "1", True),
    "21": ("N03AG01", "2", False),
    "22": ("N03AG01", "2", True),
    'odd "#include" \\ é': ("N03AG01", None, None),
    "41": ("N02BE01", "4", True),
}
STATUS = {True: "generic", False: "brand", None: "unknown"}


@dataclass
class Raw:
    deliveries: list  # patient, day, drug, quantity
    diagnoses: list  # patient, day, code

    def claims(self, *more):
        record = {"patient": pl.String, "day": pl.Int32, "code": pl.String}
        drugs = [(code, *about) for code, about in DRUGS.items()]
        return build_claims(
            [
                ("deliveries", pl.DataFrame(self.deliveries, record | {"quantity": pl.Int32}, orient="row")),
                ("diagnoses", pl.DataFrame(self.diagnoses, record, orient="row")),
                ("drugs", pl.DataFrame(drugs, ["drug", "atc", "group", "generic"], orient="row")),
                *more,
            ]
        )


def random_raw(seed, patients=14):
    chance = random.Random(seed)
    raw = Raw([("p0", 0, drug, 1) for drug in DRUGS], [("p0", 30, "G409"), ("p1", 28, "G410")])
    for patient in (f"p{number}" for number in range(patients)):
        usual = chance.sample(list(DRUGS), 4)
        raw.deliveries += [
            (patient, chance.randrange(5, 32), chance.choice(usual), chance.randint(1, 3))
            for _ in range(chance.randrange(24))
        ]
        raw.diagnoses += [
            (patient, chance.randrange(18, 36), chance.choice(["G40", "G403", "G410", "G43"]))
            for _ in range(2)
        ]
    raw.diagnoses += [(f"p{number}", 0, "I10") for number in range(patients) if number % 10 != 9]
    return raw


def random_settings(seed):
    chance = random.Random(seed)
    settings = {
        "outcome": ["G40", "G41"],
        "atc": chance.choice([["N03A"], ["N03A"], [], ["N03AX14", "N02"]]),
        "task": ["case-crossover", "frequent", "closed", "maximal", "rare", "emerging"][seed % 6],
        "item": chance.choice(["group", "group", "product", "atc5", "atc2"]),
        "window": chance.choice([8, 10]),
        "washout": chance.choice([0, 0, 2]),
        "min_support": 4 if seed % 6 == 4 else chance.randint(1, 3),
        "min_length": chance.choice([1, 1, 2]),
        "max_length": chance.choice([3, 4]),
        "max_gap": chance.choice([None, None, 2, 4]),
        "max_span": chance.choice([None, None, 5]),
        "required": chance.choice([[], [], [], ["N03"]]),
        "forbidden": chance.choice([[], [], [], ["N02"]]),
        "growth": chance.choice([1, 1.5, 2]),
        "permutations": 99,
    }
    if not settings["item"].startswith("atc") and chance.random() < 0.6:
        settings["switches"] = chance.choice([None, 0, 1, 1])
        settings["switch_direction"] = chance.choice(["any", "any", "to-generic", "to-brand"])
        settings["switch_scope"] = chance.choice(["any", "any", "group"])
    return settings


def windows(raw, query, counts=lambda quantity: True):
    """For each patient of the cohort, the case and the control window: sets of (day, item)."""
    found, is_own = [], query.design != "case-crossover"
    for patient in sorted({row[0] for row in raw.diagnoses}):
        opening = min(row[1] for row in raw.deliveries + raw.diagnoses if row[0] == patient or not is_own)
        days = [day for who, day, code in raw.diagnoses if who == patient and code.startswith(query.outcome)]
        if not days or min(days) - 2 * query.window - query.washout < opening:
            continue
        events = {
            (day - min(days), _item(drug, query.item))
            for who, day, drug, quantity in raw.deliveries
            if who == patient and DRUGS[drug][0].startswith(query.atc or "") and counts(quantity)
        }
        near, far = query.window + query.washout, 2 * query.window + query.washout
        found.append(
            ({e for e in events if 1 <= -e[0] <= query.window}, {e for e in events if near < -e[0] <= far})
        )
    return found


def _item(drug, level):
    """Its text, ATC code, group and status."""
    atc, group, generic = DRUGS[drug]
    if level.startswith("atc"):
        short = atc[: {"atc2": 3, "atc5": 7}[level]]
        return short, short, "", "unknown"
    text = drug if level == "product" else f"{atc}/{group or 'unknown'}/{STATUS[generic]}"
    return text, atc, group or "", STATUS[generic]


def embeddings(events, longest, gap=None, span=None):
    for length in range(1, longest + 1):
        for chosen in combinations(sorted(events), length):
            times = [time for time, _ in chosen]
            if all(0 < b - a <= (gap or 1e18) for a, b in pairwise(times)) and times[-1] - times[0] <= (
                span or 1e18
            ):
                yield tuple(item for _, item in chosen), times


def supports(pairs, longest, gap=None, span=None):
    found = {}
    for patient, pair in enumerate(pairs):
        for side, events in enumerate(pair):
            for pattern, _ in embeddings(events, longest, gap, span):
                found.setdefault(pattern, (set(), set()))[side].add(patient)
    return found


def has_shape(pattern, query):
    ways = {"to-generic": [("brand", "generic")], "to-brand": [("generic", "brand")]}
    wanted = ways.get(query.switch_direction, ways["to-generic"] + ways["to-brand"])
    switches = sum(
        (a[3], b[3]) in wanted and (query.switch_scope == "any" or a[2] == b[2] != "")
        for a, b in pairwise(pattern)
    )
    if query.switches is None:
        right = switches > 0 or query.switch_direction == query.switch_scope == "any"
    else:
        right = switches == query.switches
    return (
        right
        and len(pattern) >= query.min_length
        and all(any(item[1].startswith(code) for item in pattern) for code in query.required)
        and not any(item[1].startswith(code) for item in pattern for code in query.forbidden)
    )


def kept_by_task(found, query, sides=(1, 1)):
    tests = {
        "case-crossover": lambda case, control: len(case - control) >= query.min_support,
        "rare": lambda case, control: query.rare_from <= len(case) < query.min_support,
        "emerging": lambda case, control: (
            len(case) >= query.min_support and len(case) * sides[1] >= query.growth * len(control) * sides[0]
        ),
    }
    test = tests.get(query.task, lambda case, control: len(case) >= query.min_support)
    kept = {pattern: sets for pattern, sets in found.items() if test(*sets)}
    if query.task not in ("closed", "maximal"):
        return kept
    return {
        pattern: sets
        for pattern, sets in kept.items()
        if not any(
            len(other) > len(pattern)
            and pattern in combinations(other, len(pattern))
            and (query.task == "maximal" or len(theirs[0]) == len(sets[0]))
            for other, theirs in kept.items()
        )
    }


def expected(raw, query, pairs=None, allowed=lambda pattern, case, control: True):
    """Each pattern's text, with its counts as the table has them."""
    pairs = windows(raw, query) if pairs is None else pairs
    found = supports(pairs, query.max_length, query.max_gap, query.max_span)
    found = {p: sets for p, sets in found.items() if has_shape(p, query) and allowed(p, *sets)}
    return {
        " > ".join(item[0] for item in pattern): (
            (len(case - control), len(control - case), len(case & control), len(pairs) - len(case | control))
            if query.task in ("case-crossover", "emerging")
            else (len(case),)
        )
        for pattern, (case, control) in kept_by_task(found, query).items()
    }


def counts_in(table):
    names = ("support", "case_only", "control_only", "both", "neither", "in_group", "in_rest")
    rows = table.select("pattern", *(name for name in names if name in table)).rows()
    assert len(rows) == len({row[0] for row in rows})
    return {row[0]: row[1:] for row in rows}
