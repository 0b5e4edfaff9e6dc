"""Seconds that pandas takes to join the linked tables into a log: `recipes.py FOLDER`.

It reads only the columns that it needs, with numbers as numbers and names as categories.
"""

import json
import sys
import time
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd


def read(
    name: str, times: Sequence[str] = (), categories: Sequence[str] = (), **options: object
) -> pd.DataFrame:
    types = dict.fromkeys(categories, "category")
    return pd.read_csv(
        f"{sys.argv[1]}/{name}.csv", parse_dates=list(times), date_format="ISO8601", dtype=types, **options
    )


def total(values: object) -> int:
    """Return a checksum that depends on the order of the values."""
    numbers = np.asarray(values).astype(np.uint64)
    return int((numbers * np.arange(1, len(numbers) + 1, dtype=np.uint64)).sum())


before, started = time.process_time(), time.perf_counter()
stays = read("stays", ["admitted", "discharged"], ["admission_type"])
cases = stays.merge(read("patients", ["born"], ["sex"]), on="patient_id", how="left")
born, then = cases["born"].dt, cases["admitted"].dt
cases["age"] = then.year - born.year - (then.month * 100 + then.day < born.month * 100 + born.day)

results = read("results", ["taken"]).merge(read("tests", categories=["label"]), on="test_id", how="left")
lacks_stay = results["stay_id"].isna()
by_time = pd.merge_asof(
    results[lacks_stay].drop(columns="stay_id").sort_values("taken"),
    stays[["stay_id", "patient_id", "admitted", "discharged"]].sort_values("admitted"),
    left_on="taken",
    right_on="admitted",
    by="patient_id",
)
results = pd.concat([results[~lacks_stay], by_time[by_time["taken"] <= by_time["discharged"]]])
doses = read("doses", ["given"], ["drug", "status"], usecols=["stay_id", "given", "drug", "status"])
doses = doses[doses["status"] != "Cancelled"]

tests = results["label"].cat.rename_categories("Result: {}".format)
drugs = doses["drug"].cat.rename_categories("Dose: {}".format)
parts = [
    (stays["stay_id"], stays["admitted"], pd.Categorical(["Admitted"]).repeat(len(stays)), np.nan),
    (stays["stay_id"], stays["discharged"], pd.Categorical(["Discharged"]).repeat(len(stays)), np.nan),
    (results["stay_id"], results["taken"], tests, results["value"]),
    (doses["stay_id"], doses["given"], drugs, np.nan),
]
frames = [
    pd.DataFrame({"stay_id": case.astype("int64"), "start": start, "result": result})
    for case, start, _, result in parts
]
log = pd.concat(frames, ignore_index=True)
log["activity"] = pd.api.types.union_categoricals([part[2] for part in parts], sort_categories=True)
log = log.merge(stays[["stay_id"]], on="stay_id").sort_values(["stay_id", "start", "activity"])
seconds, wall = time.process_time() - before, time.perf_counter() - started

names = np.array([zlib.crc32(name.encode()) for name in log["activity"].cat.categories])
cases = cases.sort_values("stay_id")
answer = {
    "cases": total(log["stay_id"]),
    "times": total(log["start"].to_numpy("datetime64[us]").astype("int64")),
    "activities": total(names[log["activity"].cat.codes]),
    "results": int((log["result"].fillna(0) * 10).round().sum()),
    "ages": total(cases["age"]),
    "women": total(cases["sex"] == "F"),
}
print(json.dumps({"seconds": seconds, "wall": wall, "answer": answer}))
