"""The kinds of file that make up claims, and what their columns are called. Imports no polars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


_PATIENT = _names(
    "patient, patient id, person id, subject id, id patient, patid, pat id, member id, enrolid, bene id, "
    "beneficiary, beneficiary id, ben nir psa, num enq, patient number, patient no, person, subject, id"
)
_DRUG = _names(
    "drug, drug code, cip, cip13, cip7, code cip, pha prs c13, pha prs ide, drug concept id, drug id, "
    "product code, prodcode, ndc, rxnorm, rxcui, code, medication, medicament, product, drug name, atc, atc"
    " code"
)
_LABEL = _names("label, name, description, concept name, drug name, long title, title, libelle, nom, term")


@dataclass(frozen=True)
class Role:
    title: str
    explanation: str
    required: Mapping[str, Sequence[str]]  # Each column, with the names that it goes by.
    optional: Mapping[str, Sequence[str]]

    @property
    def columns(self) -> dict[str, Sequence[str]]:
        return {**self.required, **self.optional}


ROLES = {
    "deliveries": Role(
        "Drug deliveries",
        "A row a delivery: patient, date, drug code and, if known, quantity.",
        {
            "patient": _PATIENT,
            "date": _names(
                "date, delivery date, dispensing date, dispense date, dispensed, fill date, service date, "
                "date delivrance, date de delivrance, exe soi dtd, drug exposure start date, prescription "
                "date, issue date, start date, start, event date, day, time, timestamp, datetime"
            ),
            "drug": _DRUG,
        },
        {
            "quantity": _names("quantity, qty, quantite, packs, boxes, pha act qsn"),
            "label": _names("drug name, drug label, description"),
        },
    ),
    "diagnoses": Role(
        "Diagnoses",
        "A row a diagnosis: patient, date and code.",
        {
            "patient": _PATIENT,
            "date": _names(
                "date, diagnosis date, admission date, admit date, admittime, condition start date, onset "
                "date, date entree, exe soi dtd, service date, start date, start, event date, day, time, "
                "timestamp, datetime"
            ),
            "code": _names(
                "code, diagnosis code, icd10, icd10 code, icd code, icd, icd9 code, icd9, cim10, code "
                "cim10, dgn pal, condition concept id, diagnosis, diagnostic, dx, diag, condition"
            ),
        },
        {"label": _names("diagnosis name, diagnosis label, description")},
    ),
    "periods": Role(
        "Observation periods",
        "When each patient was covered: patient, start and, if known, end.",
        {
            "patient": _PATIENT,
            "start": _names(
                "start, start date, observation period start date, enrolment start, from, debut, date debut"
            ),
        },
        {"end": _names("end, end date, observation period end date, enrolment end, stop, to, fin, date fin")},
    ),
    "drugs": Role(
        "Drug table",
        "A row a drug code: ATC class, speciality group, generic (1 or 0), and perhaps strength, "
        "units and name. The French tables CIS_CIP, CIS_GENER and CIS_MITM are read as they come.",
        {"drug": _DRUG[:-2]},
        {
            "atc": _names("atc, atc code, code atc, atc5, atc class, classe atc, pha atc cla"),
            "group": _names("group, speciality group, specialty group, generic group, group id, grs, groupe"),
            "generic": _names("generic, is generic, generic status, generic flag, generique, status"),
            "strength": _names("strength, strength per unit, dosage, dose"),
            "units": _names("units, number of units, pack size, unites"),
            "label": _LABEL,
            "group_label": _names("group label, group name, libelle groupe"),
        },
    ),
    "codes": Role(
        "Code list",
        "Names or parents for diagnosis codes or drug classes: code, with label, parent or both.",
        {
            "code": _names(
                "code, concept id, descendant concept id, atc code, atc, icd10, icd code, icd9 code, child"
            )
        },
        {
            "parent": _names("parent, parent code, ancestor concept id, ancestor"),
            "label": [*_LABEL, "atc name"],
        },
    ),
}


# Each column's label, and what it holds.
COLUMNS = {
    "patient": ("Patient", "What tells one patient from another"),
    "date": ("Date", "The day of each row"),
    "start": ("Start", "The first day observed"),
    "end": ("End", "The last day observed"),
    "drug": ("Drug code", "The code of the product"),
    "quantity": ("Quantity", "The number of packs"),
    "code": ("Code", "The code itself"),
    "parent": ("Parent", "The code above it"),
    "atc": ("ATC class", "The ATC code"),
    "group": ("Speciality group", "What ties a brand to its generics"),
    "generic": ("Generic", "1 for a generic, 0 for a brand"),
    "strength": ("Strength", "The strength of one unit"),
    "units": ("Units", "The number of units in a pack"),
    "label": ("Name of the code", "Researchers see it, so it must say nothing of a patient"),
    "group_label": ("Group name", "The name of the speciality group"),
}
