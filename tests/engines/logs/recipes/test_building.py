"""The builder, against joins done row by row on random tables."""

import csv
import random
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest

from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.recipes import extract
from mining.engines.logs.recipes.preview import preview_recipe
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.stays import NO_CASE, Stays
from mining.engines.logs.writing import log_table

COLUMNS = {
    "stays": ["stay", "patient", "in", "out", "kind"],
    "results": ["stay", "patient", "code", "taken", "value", "status"],
    "tests": ["code", "label"],
    "diagnoses": ["stay", "rank", "diagnosis"],
    "patients": ["patient", "born"],
}
STEPS = {
    "stays": {
        "case": "stay",
        "patient": "patient",
        "filters": [{"column": "kind", "values": ["TRAINING"]}],
        "events": [{"name": "In", "start": "in"}, {"name": "Out", "start": "out"}],
    },
    "results": {
        "case": "stay",
        "patient": "patient",
        "status": "status",
        "lookups": [{"columns": ["code"], "table": "tests", "keys": ["code"]}],
        "events": [{"activity": ["tests.label"], "start": "taken", "result": ["value"], "within_days": 2}],
    },
    "diagnoses": {
        "case": "stay",
        "attributes": [
            {"name": take, "column": "diagnosis", "take": take, "order_by": "rank"}
            for take in ("first", "last", "all", "count")
        ],
    },
    "patients": {"patient": "patient", "attributes": [{"name": "age", "column": "born", "take": "age"}]},
}
RECIPE = Recipe.checked(
    {
        "case_table": "stays",
        "stay": {"start": "in", "end": "out"},
        "tables": [{"name": name, "columns": own} | STEPS.get(name, {}) for name, own in COLUMNS.items()],
    }
)


def random_tables(seed):
    """Return stays that overlap or are open, and rows with keys that are missing, unknown or unpadded."""
    draw = random.Random(seed)

    def time(hours):
        return datetime(2024, 1, 1, 0, 30) + timedelta(hours=hours)

    def key(count):
        return draw.choice(["{:03}", "{}"]).format(draw.randrange(count))

    starts, stays, results = draw.sample(range(400), 12), [], []
    for number, start in enumerate(starts):
        end = draw.choice(["", *(time(start + hours) for hours in (1, 30, 200))])
        kind = "Training" if number and draw.random() < 0.15 else "Real"
        stays.append([f"{number:03}", f"{draw.randrange(4):03}", time(start), end, kind])
    for number in range(120):
        stay, patient = draw.choice(["", key(14)]), key(5) if draw.random() < 0.8 else ""
        taken = draw.choice(["", *[time(draw.randrange(-20, 600))] * 9, time(draw.choice(starts))])
        status = draw.choice(["Final", "Final", "Cancelled"])
        results.append([stay, patient, draw.choice("ABCZ"), taken, str(number), status])
    return {
        "stays": [*stays, draw.choice(stays)],
        "results": results,
        "tests": [["A", "Sodium"], ["B", "Lactate"], ["A", "Other"], ["C", "Urea"], ["D", "Spare"]],
        "diagnoses": [[key(14), rank, draw.choice("VWXYZ")] for rank in draw.sample(range(2, 99), 25)],
        "patients": [[each, f"19{draw.randint(30, 99)}-01-{draw.randint(1, 20):02}"] for each in range(5)],
    }


def write(tables, folder):
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([COLUMNS[name], *rows])
    return folder


def by_brute_force(tables):
    """Return the events, each case's attributes, and what became of each result."""
    stays = {int(row[0]): row for row in tables["stays"] if row[4] == "Real"}
    left_out = {int(row[0]) for row in tables["stays"]} - set(stays)
    events = [(row[0], "In", row[2], None) for row in stays.values()]
    events += [(row[0], "Out", row[3], None) for row in stays.values() if row[3]]
    fates, margin = Counter(), timedelta(days=2)
    for key, patient, code, time, value, status in tables["results"]:
        stay = stays.get(int(key)) if key else None
        if time and patient and not key:
            own = sorted(
                (row for row in stays.values() if int(row[1]) == int(patient)), key=lambda row: row[2]
            )
            for row, later in zip(own, [*own[1:], None], strict=False):
                if row[2] <= time <= (row[3] or (later[2] if later else datetime.max)):
                    stay = row
        if status == "Cancelled" or (key and int(key) in left_out) or not time:
            fates["left out"] += 1
        elif not stay:
            fates["unlinked"] += 1
        elif time < stay[2] - margin or (stay[3] and time > stay[3] + margin):
            fates["left out"] += 1
        else:
            fates["used"] += 1
            label = next((label for known, label in tables["tests"] if known == code), code)
            events.append((stay[0], label, time, value))
    attributes = {}
    for number, (case, patient, start, *_) in stays.items():
        found = [
            row[2] for row in sorted(tables["diagnoses"], key=lambda row: row[1]) if int(row[0]) == number
        ]
        born = datetime.fromisoformat(tables["patients"][int(patient)][1])
        attributes[case] = {
            "first": "".join(found[:1]),
            "last": "".join(found[-1:]),
            "all": "; ".join(dict.fromkeys(found)),
            "count": str(len(found)),
            "age": str(start.year - born.year - ((start.month, start.day) < (born.month, born.day))),
        }
    return (
        [(case, name, f"{time.isoformat()}Z", value) for case, name, time, value in events],
        attributes,
        fates,
    )


@pytest.mark.parametrize("seed", range(20))
def test_log_and_counts_are_those_of_a_brute_force_join(seed, tmp_path):
    tables = random_tables(seed)
    events, attributes, fates = by_brute_force(tables)
    read = read_log(write(tables, tmp_path), recipe=RECIPE)
    assert Counter(log_table(read.log).drop("end").rows()) == Counter(events)
    assert attributes == {
        case: {name: column[place] for name, column in read.log.case_attributes.items()}
        for place, case in enumerate(read.log.case_ids)
    }
    for step in read.steps:
        assert step.used + sum(step.left_out.values()) + step.unlinked == step.rows == len(tables[step.table])
    assert sum(step.used for step in read.steps if step.kind == "events") == len(events)
    step = next(step for step in read.steps if step.table == "results")
    assert (step.used, step.unlinked) == (fates["used"], fates["unlinked"])


@pytest.mark.parametrize("seed", range(4))
def test_preview_of_an_extract_shows_each_case_whole(seed, tmp_path, monkeypatch):
    for name, value in {"WHOLE_ROWS": 5, "SPREAD_ROWS": 3, "CASES": 2}.items():
        monkeypatch.setattr(extract, name, value)
    tables = random_tables(seed)
    events, attributes, _ = by_brute_force(tables)
    drawn = extract.load_extract(extract.dump_extract(extract.draw_extract(write(tables, tmp_path), RECIPE)))
    assert drawn.tables["results"].frame.height < len(tables["results"])
    cases = preview_recipe(drawn, RECIPE).cases
    assert cases
    for case in cases:
        shown = preview_recipe(drawn, RECIPE, case).shown
        found = [(case, each["activity"], each["start"], each["result"] or None) for each in shown.events]
        assert Counter(found) == Counter(event for event in events if event[0] == case)
        assert shown.attributes.items() <= attributes[case].items()


@pytest.mark.parametrize("seed", range(10))
def test_latest_of_the_stays_that_contain_a_time_is_found(seed):
    draw = np.random.default_rng(seed)
    start, patient = draw.permutation(500)[:90], draw.integers(0, 3, 90)
    end = start + draw.choice([0, 2, 5, 300], 90, p=[0.3, 0.3, 0.35, 0.05])
    patients, times = draw.integers(0, 3, 300), draw.integers(-5, 700, 300)
    wanted = [
        max(np.flatnonzero((patient == who) & (start <= at) & (at <= end)), key=start.item, default=NO_CASE)
        for who, at in zip(patients, times, strict=True)
    ]
    assert Stays(start, start, end, patient).containing(patients, times, times).tolist() == wanted


def test_keys_that_differ_only_in_zeros_stay_apart_where_both_are_listed(tmp_path):
    tables = random_tables(0)
    tables["stays"] = [[key, "1", "2024-01-01 09:00", "", "Real"] for key in ("007", "7")]
    tables["results"] = [[key, "", "A", "2024-01-01 10:00", key, "Final"] for key in ("7", "07", "007")]
    events = log_table(read_log(write(tables, tmp_path), recipe=RECIPE).log).drop_nulls("result")
    assert events.select("case", "result").rows() == [("007", "007"), ("7", "7")]
