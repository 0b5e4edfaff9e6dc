"""Generates five linked tables, as a hospital's database would export them. They are synthetic."""

from pathlib import Path

import numpy as np
import polars as pl

from mining.engines.time_units import DAY, HOUR, SECOND

ROWS_PER_STAY = 50
TESTS, DRUGS = 300, 400


def write_tables(folder: Path, rows: int) -> None:
    """Write patients, stays, laboratory results, their dictionary and doses, with about `rows` in all.

    A fifth of the results have only a patient, and a twentieth of the doses are cancelled.
    """
    random, count = np.random.default_rng(0), rows // ROWS_PER_STAY
    patient = np.arange(count) * 2 // 3
    # A patient's second stay begins after the first has ended.
    is_second = np.append(False, patient[1:] == patient[:-1])
    admitted = random.integers(18_000 * DAY, 18_400 * DAY, count) + is_second * 450 * DAY
    length = random.integers(6 * HOUR, 12 * DAY, count)
    stays = pl.DataFrame({"stay_id": 20_000_000 + 7 * np.arange(count), "patient_id": 500_000 + 3 * patient})
    people = stays["patient_id"].unique(maintain_order=True)

    def during_stays(size: int, name: str) -> pl.DataFrame:
        stay = random.integers(0, count, size)
        times = admitted[stay] + (random.random(size) * length[stay]).astype(np.int64)
        return stays[stay].with_columns(_written(times).alias(name)).sort(name)

    rest = rows - count - len(people) - TESTS
    results, doses = during_stays(rest * 2 // 3, "taken"), during_stays(rest - rest * 2 // 3, "given")
    tables = {
        "patients": pl.DataFrame(
            {
                "patient_id": people,
                "sex": random.choice(["F", "M"], len(people)),
                "born": _written(random.integers(-15_000, 10_000, len(people)) * DAY).str.head(10),
            }
        ),
        "stays": stays.with_columns(
            admitted=_written(admitted),
            discharged=_written(admitted + length),
            admission_type=random.choice(["Emergency", "Planned", "Transfer"], count),
        ).sort("admitted"),
        "tests": pl.DataFrame({"test_id": 50_000 + 11 * np.arange(TESTS)}).with_columns(
            label=pl.format("Blood test {}", "test_id")
        ),
        "results": results.with_columns(
            test_id=50_000 + 11 * (random.zipf(1.3, results.height) % TESTS),
            value=random.gamma(2, 20, results.height).round(1),
        ).with_columns(stay_id=pl.when(pl.Series(random.random(results.height) > 0.2)).then("stay_id")),
        "doses": doses.with_columns(
            drug=pl.format("Drug {}", pl.Series(random.zipf(1.3, doses.height) % DRUGS)),
            status=pl.Series(["Given", "Cancelled"]).gather((random.random(doses.height) < 0.05).astype(int)),
        ),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")


def _written(times: np.ndarray) -> pl.Series:
    return pl.Series(times // SECOND * SECOND).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%d %H:%M:%S")
