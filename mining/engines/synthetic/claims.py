"""Synthetic claims: people treated for epilepsy, their other drugs, and their stays for seizures.

Substances and their ATC codes are real. Products, groups, patients and the planted effect are made up.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.patterns.claims import Claims
from mining.engines.patterns.files.claims_builder import build_claims

_FIRST_DAY = (date(2021, 1, 1) - date(1970, 1, 1)).days
_DAYS = 3 * 365
_REFILL = 28
_MAKERS = 4  # Of each group's products the first is the brand, and the others are generics.
# Each with its share of prescriptions and its strengths in mg.
_ANTIEPILEPTICS = {
    "N03AG01": ("Valproic acid", 0.3, (200, 500)),
    "N03AX14": ("Levetiracetam", 0.27, (250, 500, 1000)),
    "N03AX09": ("Lamotrigine", 0.23, (25, 50, 100)),
    "N03AF01": ("Carbamazepine", 0.12, (200, 400)),
    "N03AX11": ("Topiramate", 0.08, (50, 100)),
}
_OTHER_DRUGS = {
    "N02BE01": "Paracetamol", "A02BC01": "Omeprazole", "C10AA05": "Atorvastatin", "B01AC06": "Aspirin",
    "J01CA04": "Amoxicillin", "M01AE01": "Ibuprofen", "N05BA12": "Alprazolam", "C07AB07": "Bisoprolol",
    "A10BA02": "Metformin", "N06AB10": "Escitalopram", "N02AX02": "Tramadol", "R03AC02": "Salbutamol",
}  # fmt: skip
_CLASSES = {
    "N": "Nervous system", "N02": "Painkillers", "N03": "Antiepileptics", "N03A": "Antiepileptics",
    "N03AF": "Carboxamides", "N03AG": "Fatty acid derivatives", "N03AX": "Other antiepileptics",
}  # fmt: skip
_SEIZURES = {
    "G40.2": "Focal epilepsy",
    "G40.3": "Generalised epilepsy",
    "G40.9": "Epilepsy, type not stated",
    "G41.0": "Convulsive status epilepticus",
}
_OTHER_STAYS = {"I10": "High blood pressure", "J18.9": "Pneumonia", "S72.0": "Hip fracture"}


@dataclass(frozen=True, eq=False)
class SyntheticClaims:
    """Tables as the files hold them."""

    deliveries: pl.DataFrame
    diagnoses: pl.DataFrame
    drugs: pl.DataFrame
    drug_classes: pl.DataFrame
    diagnosis_names: pl.DataFrame

    def files(self) -> dict[str, tuple[str, pl.DataFrame]]:
        """Return the tables by file name, each with its role."""
        roles = {"drug_classes": "codes", "diagnosis_names": "codes"}
        return {f"{name}.csv": (roles.get(name, name), table) for name, table in vars(self).items()}

    def parts(self) -> dict[str, tuple[str, pl.DataFrame]]:
        """Return the tables as reading those files would give them."""
        day, code = pl.col("date").cast(pl.Int32), pl.col("code").str.replace(".", "", literal=True)
        columns: dict[str, list[str | pl.Expr]] = {
            "deliveries": [
                "patient",
                day.alias("day"),
                pl.col("drug").alias("code"),
                pl.col("quantity").cast(pl.Int32),
            ],
            "diagnoses": ["patient", day.alias("day"), code],
            "drugs": [pl.exclude("generic", "units"), pl.col("generic") == 1, pl.col("units").cast(pl.Int32)],
            "codes": [code, pl.lit(None, pl.String).alias("parent"), "label"],
        }
        return {name: (role, table.select(columns[role])) for name, (role, table) in self.files().items()}

    def claims(self) -> Claims:
        return build_claims(self.parts().values())


def synthetic_claims(
    patients: int = 8379,
    *,
    deliveries_each: int = 215,
    drugs: int = 7693,
    effect: float = 0.04,
    seed: int = 0,
) -> SyntheticClaims:
    """Generate claims.

    `effect` is the share of patients moved from brand to generic levetiracetam just before a seizure.

    With none, treatment is the same on average at every date, so windows differ by chance alone.
    """
    generator = np.random.default_rng(seed)
    table, group_shares = _drug_table(drugs)
    seizure = generator.integers(120, _DAYS, patients)
    treated = _antiepileptics(generator, seizure, group_shares, effect)
    count = max(0, patients * deliveries_each - len(treated[0]))
    first_other = len(group_shares) * _MAKERS
    popularity = 1 / np.arange(10, 10 + table.height - first_other)
    others = (
        generator.integers(patients, size=count),
        generator.integers(_DAYS, size=count),
        first_other + generator.choice(len(popularity), count, p=popularity / popularity.sum()),
    )
    patient, day, drug = (np.concatenate(pair) for pair in zip(treated, others, strict=True))
    deliveries = _dated(
        patient, day, drug=table["drug"].gather(drug), quantity=generator.integers(1, 4, len(day))
    )
    substances = {atc: about[0] for atc, about in _ANTIEPILEPTICS.items()} | _OTHER_DRUGS
    return SyntheticClaims(
        deliveries,
        _stays(generator, seizure, round(patients * 20_686 / 8379)),
        table,
        _code_list(_CLASSES | substances),
        _code_list({"G40": "Epilepsy", "G41": "Status epilepticus"} | _SEIZURES | _OTHER_STAYS),
    )


def _drug_table(size: int) -> tuple[pl.DataFrame, NDArray[np.float64]]:
    groups = [(atc, name, mg) for atc, (name, _, strengths) in _ANTIEPILEPTICS.items() for mg in strengths]
    shares = np.array([_ANTIEPILEPTICS[atc][1] / len(_ANTIEPILEPTICS[atc][2]) for atc, _, _ in groups])
    groups += [(atc, name, 100) for atc, name in _OTHER_DRUGS.items()]
    for number in range(size // _MAKERS):
        subgroup = f"{'ABCDGHJLMPRSV'[number % 13]}{20 + number // 13 % 8}A{'ABCD'[number // 104 % 4]}"
        atc = f"{subgroup}{1 + number // 416:02}"
        groups.append((atc, f"Substance {atc}", 10))
    rows = [
        (
            str(3_400_900_000_000 + 1009 * (group * _MAKERS + maker)), atc, str(101 + group), int(maker > 0),
            f"{mg} mg", 30, f"{name} {mg} mg, maker {'ABCD'[maker]}", f"{name} {mg} mg",
        )
        for group, (atc, name, mg) in enumerate(groups)
        for maker in range(_MAKERS)
    ]  # fmt: skip
    names = ["drug", "atc", "group", "generic", "strength", "units", "label", "group_label"]
    return pl.DataFrame(rows[: max(size, (len(shares) + 1) * _MAKERS)], schema=names, orient="row"), shares


def _antiepileptics(
    generator: np.random.Generator, seizure: NDArray[np.int64], shares: NDArray[np.float64], effect: float
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Generate one to three drugs each, refilled every four weeks, now and then from another maker."""
    patients = len(seizure)
    patient = np.concatenate(
        [np.flatnonzero(generator.random(patients) < share) for share in (1, 0.55, 0.15)]
    )
    group = generator.choice(len(shares), len(patient), p=shares)
    refills = _DAYS // _REFILL + 2
    day = generator.integers(-_REFILL, 0, (len(patient), 1)) + _REFILL * np.arange(refills)
    day += generator.integers(-3, 4, day.shape)
    offered = generator.choice(_MAKERS, day.shape, p=[0.55, 0.15, 0.15, 0.15])
    latest_change = np.maximum.accumulate((generator.random(day.shape) < 0.12) * np.arange(refills), axis=1)
    maker = np.take_along_axis(offered, latest_change, axis=1)

    planted = np.flatnonzero(
        generator.random(patients) < effect
    )  # Each patient's first drug has their number.
    group[planted] = 3  # Levetiracetam 500 mg.
    maker[planted] = day[planted] >= (seizure[planted] - generator.integers(32, 55, len(planted)))[:, None]
    line, refill = np.nonzero((day >= 0) & (day < _DAYS) & (generator.random(day.shape) < 0.95))
    return patient[line], day[line, refill], group[line] * _MAKERS + maker[line, refill]


def _stays(generator: np.random.Generator, seizure: NDArray[np.int64], count: int) -> pl.DataFrame:
    """Generate each patient's first seizure; then later ones, and stays for other causes at any time."""
    again = generator.integers(len(seizure), size=max(0, count - len(seizure)))
    is_other = generator.random(len(again)) < 0.2
    patient = np.concatenate([np.arange(len(seizure)), again])
    day = np.concatenate([seizure, generator.integers(np.where(is_other, 0, seizure[again]), _DAYS)])
    codes = generator.choice(list(_SEIZURES), len(patient))
    codes[len(seizure) :][is_other] = generator.choice(list(_OTHER_STAYS), is_other.sum())
    return _dated(patient, day, code=codes)


def _dated(patient: NDArray[np.int64], day: NDArray[np.int64], **columns: object) -> pl.DataFrame:
    frame = pl.DataFrame({"patient": patient, "date": day + _FIRST_DAY, **columns})
    return frame.sort("patient", "date", maintain_order=True).with_columns(
        patient="S" + (pl.col("patient") + 1).cast(pl.String).str.zfill(6), date=pl.col("date").cast(pl.Date)
    )


def _code_list(labels: dict[str, str]) -> pl.DataFrame:
    return pl.DataFrame({"code": list(labels), "label": list(labels.values())})
