"""One patient's deliveries and diagnoses, as a member may see them."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date, timedelta

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.logs.columns import key_of
from mining.engines.patterns.knowledge import UNKNOWN_DRUG, Drug
from mining.models.datasets import Case
from mining.services.patterns.claims import open_claims


@dataclass(frozen=True)
class Record:
    day: int  # Since the patient's first.
    on: date | None  # None for those who may not see dates.
    code: str
    name: str
    drug: Drug
    quantity: int | None  # None for a diagnosis.


def date_of(day: int) -> date:
    return date(1970, 1, 1) + timedelta(int(day))


def records_of(member: Member, case: Case, text: str = "") -> list[Record]:
    """In the dataset's current version."""
    claims = open_claims(case.dataset.version).claims
    patient, knowledge = bisect_left(claims.patients, case.pseudonym), claims.knowledge
    if case.pseudonym not in claims.patients[patient : patient + 1]:
        return []
    rows: list[tuple[int, str, str, Drug, int | None]] = []
    for records in (claims.diagnoses, claims.deliveries):
        for row in records.rows_of(patient):
            day, code = int(records.day[row]), records.codes[records.code[row]]
            if records is claims.diagnoses:
                rows.append((day, code, knowledge.diagnoses.labels.get(code, code), UNKNOWN_DRUG, None))
            else:
                rows.append(
                    (day, code, knowledge.drug_name(code), knowledge.drug(code), int(records.quantity[row]))
                )
    rows.sort(key=lambda row: row[0])
    dated = member.can(Permission.SEE_IDENTITY)
    return [
        Record(day - rows[0][0], date_of(day) if dated else None, code, name, drug, quantity)
        for day, code, name, drug, quantity in rows
        if key_of(text) in key_of(f"{code} {name} {drug.atc or ''}")
    ]
