"""One patient's deliveries and diagnoses, as a member may see them."""

from dataclasses import dataclass
from datetime import date, timedelta

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.services.claims import open_catalogues, tables_of_patient
from mining.engines.logs.readers.columns import key_of
from mining.engines.patterns.knowledge import UNKNOWN_DRUG, Drug
from mining.models.datasets import Case


@dataclass(frozen=True)
class ClaimRecord:
    day: int  # Since the patient's first.
    on: date | None  # None for those who may not see dates.
    code: str
    name: str
    drug: Drug
    quantity: int | None  # None for a diagnosis.


def date_of(day: int) -> date:
    return date(1970, 1, 1) + timedelta(int(day))


def records_of(member: Member, case: Case, text: str = "") -> list[ClaimRecord]:
    """Return a patient's records in the dataset's current version, in order of day."""
    version = case.dataset.version
    knowledge = open_catalogues(version).knowledge
    rows: list[tuple[int, str, str, Drug, int | None]] = []
    for kind, table in sorted(
        tables_of_patient(version, case.pseudonym), key=lambda part: part[0] != "diagnoses"
    ):
        for row in table.iter_rows(named=True):
            day, code = row["day"], row["code"]
            if kind == "diagnoses":
                rows.append((day, code, knowledge.diagnoses.labels.get(code, code), UNKNOWN_DRUG, None))
            else:
                rows.append((day, code, knowledge.drug_name(code), knowledge.drug(code), row["quantity"]))
    rows.sort(key=lambda row: row[0])
    dated = member.can(Permission.SEE_IDENTITY)
    return [
        ClaimRecord(day - rows[0][0], date_of(day) if dated else None, code, name, drug, quantity)
        for day, code, name, drug, quantity in rows
        if key_of(text) in key_of(f"{code} {name} {drug.atc or ''}")
    ]
