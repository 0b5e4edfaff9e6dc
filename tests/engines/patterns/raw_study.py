"""Claims as the files that a user would give, and an independent recount of a study from them."""

import csv
import random
from collections import defaultdict
from datetime import date, timedelta

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.patterns.files.claims_builder import build_claims
from mining.engines.patterns.files.parts import read_part

DRUGS = {  # Each drug's class and ingredients.
    "ibu": ("M01AE01", "Ibuprofen"),
    "nap": ("M01AE02", "Naproxen"),
    "nap-eso": ("M01AE52", "Naproxen+Esomeprazole"),
    "eso": ("A02BC05", "Esomeprazole"),
    "war": ("B01AA03", ""),
    "odd": ("", ""),
}


def write_files(folder, seed, patients, harm=0):
    """`harm` is the share of bleeds that ibuprofen is put before."""
    chance, start = random.Random(seed), date(2019, 11, 1)

    def some_day(last=200):
        return start + timedelta(chance.randrange(last))

    tables = defaultdict(
        list, drugs=[{"drug": it, "atc": a, "ingredient": b} for it, (a, b) in DRUGS.items()]
    )
    for who in ({"patient": f"p{number}"} for number in range(patients)):
        born = chance.choice([some_day().replace(day=20, year=1955), chance.randrange(1915, 2015), ""])
        tables["patients"].append(who | {"born": born, "sex": chance.choice(["F", "M", "female", ""])})
        tables["periods"].append(who | {"start": some_day(70), "end": start + timedelta(300)})
        for admitted in (some_day() for _ in range(chance.randrange(4))):
            stay = {"admission": admitted, "discharge": admitted + timedelta(chance.randrange(25))}
            tables["stays"].append(
                who | stay | {"setting": chance.choice(["inpatient"] * 3 + ["outpatient"])}
            )
        for code in chance.choices(["K920", "K922", "K250", "M150"], k=chance.randrange(1, 7)):
            tables["diagnoses"].append(who | {"date": some_day(), "code": code})
            if code.startswith("K92") and chance.random() < harm:
                day = tables["diagnoses"][-1]["date"] - timedelta(chance.randint(1, 15))
                tables["deliveries"].append(who | {"date": day, "drug": "ibu", "days supply": 1})
        for drug in chance.choices(list(DRUGS), [4, 4, 3, 3, 1, 2], k=chance.randrange(12)):
            supply = chance.choice(["", 1, 5, 30])
            tables["deliveries"].append(who | {"date": some_day(), "drug": drug, "days supply": supply})
    for role, rows in tables.items():
        with (folder / f"{role}.csv").open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(chance.sample(rows, len(rows)))


def parts_in(folder):
    return {
        it.name: (it.stem, read_part(it, it.stem, ReadOptions()).frame) for it in sorted(folder.glob("*.csv"))
    }


def claims_in(folder):
    return build_claims(parts_in(folder).values())


class Patient:
    def __init__(self, rows):
        def day(text):
            return date.fromisoformat(text).toordinal()

        self.diagnoses = [(day(it["date"]), it["code"]) for it in rows["diagnoses"]]
        self.deliveries = [
            (day(it["date"]), it["drug"], int(it["days supply"] or 1)) for it in rows["deliveries"]
        ]
        self.start = day(rows["periods"][0]["start"])
        stays = [it for it in rows["stays"] if it["setting"] == "inpatient"]
        self.in_hospital = {
            at for it in stays for at in range(day(it["admission"]), day(it["discharge"]) + 1)
        }
        born, sex = rows["patients"][0]["born"], rows["patients"][0]["sex"]
        self.born = born and date.fromisoformat(born if "-" in born else f"{born}-07-01")
        self.sex = {"F": "female", "M": "male"}.get(sex, sex)
        self.index = None

    @property
    def age(self):
        on, born = date.fromordinal(self.index), self.born
        return on.year - born.year - ((on.month, on.day) < (born.month, born.day)) if born else None

    def had(self, codes, days, day=None):
        day = day or self.index
        return any(0 < day - at <= (days or 1e9) and code.startswith(codes) for at, code in self.diagnoses)

    def took(self, codes, days):
        return any(
            0 < self.index - at <= (days or 1e9) and DRUGS[drug][0].startswith(codes)
            for at, drug, _ in self.deliveries
        )


def patients_in(folder):
    rows = defaultdict(lambda: defaultdict(list))
    for path in folder.glob("*.csv"):
        for row in csv.DictReader(path.read_text().splitlines()) if path.stem != "drugs" else ():
            rows[row["patient"]][path.stem].append(row)
    return [*map(Patient, rows.values())]


def recount(folder, query):
    """Return the patients left after each criterion, and the cases."""
    patients = patients_in(folder)
    dates = {it: [at for at, code in it.diagnoses if code.startswith(query.outcome)] for it in patients}
    left = [len(patients), sum(map(bool, dates.values()))]
    if query.outcome_setting == "inpatient":
        for it in patients:
            admissions = [at for at in it.in_hospital if at - 1 not in it.in_hospital]
            dates[it] = [max(a for a in admissions if a <= at) for at in dates[it] if at in it.in_hospital]
        left.append(sum(map(bool, dates.values())))
    if clean := query.clean_days:
        for it in patients:
            dates[it] = [
                at for at in dates[it] if at - clean >= it.start and not it.had(query.outcome, clean, at)
            ]
        left.append(sum(map(bool, dates.values())))
    cases = [it for it in patients if dates[it]]
    for it in cases:
        it.index = min(dates[it])
    needed = max(
        2 * query.window + query.washout + query.lag, query.prior_days or 0, query.exclusion_days or 0
    )
    youngest, oldest = query.min_age or 0, query.max_age or 999
    for applies, meets in (
        (True, lambda it: it.index - needed >= it.start),
        (query.min_age or query.max_age, lambda it: it.born and youngest <= it.age <= oldest),
        (query.sex != "any", lambda it: it.sex == query.sex),
        (query.prior_diagnoses, lambda it: it.had(query.prior_diagnoses, query.prior_days)),
        (query.excluded_diagnoses, lambda it: not it.had(query.excluded_diagnoses, query.exclusion_days)),
        (query.excluded_drugs, lambda it: not it.took(query.excluded_drugs, query.exclusion_days)),
    ):
        if applies:
            cases = [*filter(meets, cases)]
            left.append(len(cases))
    return left, cases


def items_of(drug, query):
    atc, ingredients = DRUGS[drug]
    sets = (text.split("=") for text in query.sets)
    if names := [name for name, codes in sets if atc.startswith(tuple(codes.split("+")))]:
        return names
    if not atc.startswith(query.atc or ""):
        return []
    return ingredients.split("+") if ingredients and query.item == "ingredient" else [atc or drug]


def windows(case, query):
    """Return a case's two windows as sets of (day, item), with items as `reference` has them."""
    pair = []
    for end in (case.index - query.lag, case.index - query.lag - query.window - query.washout):
        days, events = set(range(end - query.window, end)), set()
        for at, drug, supply in case.deliveries:
            on_drug = days & set(
                range(at, at + (supply + query.grace_days if query.exposure == "supply" else 1))
            )
            events |= {(min(on_drug), (item, "", "", "unknown")) for item in items_of(drug, query) if on_drug}
        pair.append(events)
    return pair
