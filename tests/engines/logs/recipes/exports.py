"""Writes synthetic stays in the shapes of hospitals' exports, and keeps the events that each should give."""

import csv
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from mining.engines.logs.writing import log_table

ISO, DATE = "%Y-%m-%d %H:%M:%S", "%Y-%m-%d"
TESTS = ["Sodium", "Potassium", "Creatinine", "Haemoglobin", "C-reactive protein", "Lactate", "Troponin"]
DRUGS = ["Paracetamol", "Amoxicillin", "Heparin", "Furosemide", "Morphine", "Insulin glargine"]
WARDS = ["Cardiology", "Acute medicine", "Intensive care", "Orthopaedics", "Stroke unit"]
DIAGNOSES = {
    "I21.4": "Myocardial infarction",
    "J18.9": "Pneumonia",
    "S72.0": "Hip fracture",
    "A41.9": "Sepsis",
}
PRIVATE = "zq"  # In every name and address, so that one can be found wherever it ends up.


@dataclass
class Patient:
    number: int
    sex: str
    born: datetime
    surname: str
    forename: str
    address: str


@dataclass
class Stay:
    number: int
    patient: Patient
    start: datetime
    end: datetime
    died: bool


class Export:
    """Tables in the making. `event` spells a time, and notes that the log must have an event then."""

    def __init__(self, seed, count=80, hours=(30, 240)):
        self.random = draw = random.Random(seed)
        self.tables, self.separator = defaultdict(list), ","
        self.sheets = None  # For a workbook, the rows above each sheet's header.
        self.attributes = []  # Values that some case must have.
        self._events, self._allowed = defaultdict(list), defaultdict(set)
        self.patients, self.stays = [], []
        while len(self.stays) < count:
            born = datetime(1930, 1, 1) + timedelta(days=draw.randrange(25_000))
            address = f"{draw.randint(1, 99)} {self.word()} Road"
            patient = Patient(
                len(self.patients) + 1, draw.choice("FM"), born, self.word(), self.word(), address
            )
            self.patients.append(patient)
            start = datetime(2023, 1, 1) + self.minutes(0, 300_000)
            visits = draw.choice([1, 1, 1, 2, 3])
            for visit in range(visits):
                end = start + self.minutes(hours[0] * 60, hours[1] * 60)
                self.stays.append(Stay(0, patient, start, end, visit == visits - 1 and draw.random() < 0.15))
                start = end + self.minutes(20_000, 100_000)
        self.stays.sort(key=lambda stay: stay.start)
        for number, stay in enumerate(self.stays, 1):
            stay.number = number

    def word(self):
        return "".join(self.random.choices(["ba", "lo", "mir", "ten", "su", "ka"], k=4)).title() + PRIVATE

    def pick(self, values):
        return self.random.choice(list(values))

    def chance(self, share):
        return self.random.random() < share

    def minutes(self, low, high):
        return timedelta(minutes=self.random.randint(low, high))

    def value(self, mark="."):
        return f"{self.random.uniform(1, 150):.1f}".replace(".", mark)

    def during(self, stay, low, high):
        """Return between `low` and `high` distinct times within a stay, in order."""
        length = (stay.end - stay.start) // timedelta(minutes=1)
        offsets = self.random.sample(range(1, length), self.random.randint(low, high))
        return [stay.start + timedelta(minutes=offset) for offset in sorted(offsets)]

    def moves(self, stay):
        """Return the start and end of each part of a stay."""
        times = [stay.start, *self.during(stay, 0, 3), stay.end]
        return list(pairwise(times))

    def event(self, stay, time, form=ISO, named="", result=""):
        self._events[stay.number].append((_as_written(time, form), named.lower(), result))
        return time.strftime(form)

    def maybe(self, stay, time, form=ISO):
        """Spell a time that may fairly be an event, or the end of one, or neither."""
        self._allowed[stay.number].add(_as_written(time, form))
        return time.strftime(form)

    def add(self, table, header, *cells):
        """Add a row. `header` holds the columns' names, parted by commas."""
        self.tables[table].append(dict(zip(header.split(","), cells, strict=True)))

    def write(self, folder: Path) -> Path:
        if self.sheets is not None:
            return self._write_workbook(folder / "audit.xlsx")
        for name, rows in self.tables.items():
            with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, rows[0], delimiter=self.separator)
                writer.writeheader()
                writer.writerows(rows)
        return folder if len(self.tables) > 1 else folder / f"{name}.csv"

    def faults(self, log):
        """Return how a log differs from the stays."""
        found, faults = defaultdict(list), []
        for event in log_table(log).fill_null("").iter_rows(named=True):
            found[event["case"]].append((event["start"], event["activity"], event["result"]))
        if len(found) != len(self._events):
            faults.append(f"{len(found)} cases, not {len(self._events)}")
        for number, wanted in self._events.items():
            times = Counter(time for time, _, _ in wanted)
            events = max(
                found.values(), key=lambda events: _likeness(times, Counter(each[0] for each in events))
            )
            for time, named, result in wanted:
                if not any(
                    at == time and named in name.lower() and result in got for at, name, got in events
                ):
                    faults.append(f"missing: {named} {result} at {time}")
            spare = (Counter(time for time, _, _ in events) - times).keys() - self._allowed[number]
            faults += [f"unwanted: {name} at {time}" for time, name, _ in events if time in spare]
        values = {name: column.names for name, column in log.case_attributes.items()}
        faults += [
            f"no attribute holds {value}"
            for value in self.attributes
            if not any(value in names for names in values.values())
        ]
        values |= {"activity": log.activity.names, "result": log.result.names}
        values |= {name: column.names for name, column in log.event_attributes.items()}
        return faults + [f"private: {name}" for name, texts in values.items() if PRIVATE in "".join(texts)]

    def _write_workbook(self, path):
        from xlsxwriter import Workbook

        with Workbook(path) as book:
            for name, rows in self.tables.items():
                sheet = book.add_worksheet(name)
                grid = [*self.sheets.get(name, []), list(rows[0]), *(row.values() for row in rows)]
                for place, row in enumerate(grid):
                    sheet.write_row(place, 0, list(row))
        return path


def _likeness(times, others):
    return (times & others).total() / (times | others).total()


def _as_written(time, form):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ" if "%M" in form else DATE)
