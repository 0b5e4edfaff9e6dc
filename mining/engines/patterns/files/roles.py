"""The kinds of file that make up claims, and what their columns are called. Imports no polars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mining.engines.logs.readers.synonyms import names_in

_PATIENT = names_in(
    "patient, patient id, person id, subject id, id patient, patid, pat id, member id, enrolid, bene id, "
    "beneficiary, beneficiary id, ben nir psa, num enq, patient number, patient no, person, subject, id"
)
_DRUG = names_in(
    "drug, drug code, cip, cip13, cip7, code cip, pha prs c13, pha prs ide, drug concept id, drug id, "
    "product code, prodcode, ndc, rxnorm, rxcui, code, medication, medicament, product, drug name, atc, atc"
    " code"
)
_DISCHARGE = names_in(
    "discharge date, discharge, discharged, dischtime, discharge time, disch date, disdate, date sortie, "
    "date de sortie, stay end, end of stay"
)
_SETTING = names_in(
    "setting, care setting, inpatient, is inpatient, encounter class, patient class, visit concept id"
)
_LABEL = names_in("label, name, description, concept name, drug name, long title, title, libelle, nom, term")


@dataclass(frozen=True)
class FileRole:
    title: str
    explanation: str
    required: Mapping[str, Sequence[str]]  # Each column, with the names that it goes by.
    optional: Mapping[str, Sequence[str]]

    @property
    def columns(self) -> dict[str, Sequence[str]]:
        return {**self.required, **self.optional}


ROLES = {
    "deliveries": FileRole(
        "Drug deliveries",
        "One row for each delivery: patient, date, drug code and, if known, quantity and days’ supply.",
        {
            "patient": _PATIENT,
            "date": names_in(
                "date, delivery date, dispensing date, dispense date, dispensed, fill date, service date, "
                "date delivrance, date de delivrance, exe soi dtd, drug exposure start date, prescription "
                "date, issue date, start date, start, event date, day, time, timestamp, datetime"
            ),
            "drug": _DRUG,
        },
        {
            "quantity": names_in("quantity, qty, quantite, packs, boxes, pha act qsn"),
            "label": names_in("drug name, drug label, description"),
            "supply": names_in(
                "days supply, supply, supply days, days of supply, daysupp, days suply num, numdays"
            ),
            "until": names_in("end date, drug exposure end date, stop date, stop, end, until"),
        },
    ),
    "diagnoses": FileRole(
        "Diagnoses",
        "One row for each diagnosis: patient, date and code. If rows name a stay and have no date, "
        "as in MIMIC, upload the table of stays with it.",
        {
            "patient": _PATIENT,
            "date": names_in(
                "date, diagnosis date, admission date, admit date, admittime, condition start date, onset "
                "date, date entree, exe soi dtd, service date, start date, start, event date, day, time, "
                "timestamp, datetime"
            ),
            "code": names_in(
                "code, diagnosis code, icd10, icd10 code, icd code, icd, icd9 code, icd9, cim10, code "
                "cim10, dgn pal, condition concept id, diagnosis, diagnostic, dx, diag, condition"
            ),
        },
        {
            "label": names_in("diagnosis name, diagnosis label, description"),
            "setting": _SETTING,
            "discharge": _DISCHARGE,
        },
    ),
    "periods": FileRole(
        "Observation periods",
        "When each patient was covered: patient, start and, if known, end.",
        {
            "patient": _PATIENT,
            "start": names_in(
                "start, start date, observation period start date, enrolment start, from, debut, date debut"
            ),
        },
        {
            "end": names_in(
                "end, end date, observation period end date, enrolment end, stop, to, fin, date fin"
            )
        },
    ),
    "patients": FileRole(
        "Patients",
        "One row for each patient, with birth date or year, sex, or both. Studies can then select by them.",
        {"patient": _PATIENT},
        {
            "born": names_in(
                "birth date, date of birth, dob, born, birth, birth datetime, date de naissance, date "
                "naissance, year of birth, birth year, yob, dobyr, annee de naissance, ben nai ann"
            ),
            "sex": names_in("sex, gender, sexe, gender concept id, ben sex cod"),
        },
    ),
    "stays": FileRole(
        "Hospital stays",
        "One row for each stay: patient, admission, discharge. Rows marked as not inpatient are left out.",
        {
            "patient": _PATIENT,
            "admission": names_in(
                "admission date, admission, admitted, admit date, admittime, admission time, admdate, visit "
                "start date, date entree, date d entree, stay start, start date, start, from, date"
            ),
            "discharge": [*_DISCHARGE, *names_in("visit end date, end date, end, stop, to")],
        },
        {"setting": _SETTING},
    ),
    "drugs": FileRole(
        "Drug table",
        "One row for each drug code: ATC class, speciality group, generic (1 or 0), and perhaps ingredient, "
        "strength, units and name. The French tables CIS_CIP, CIS_GENER and CIS_MITM are read as they come.",
        {"drug": _DRUG[:-2]},
        {
            "atc": names_in("atc, atc code, code atc, atc5, atc class, classe atc, pha atc cla"),
            "group": names_in(
                "group, speciality group, specialty group, generic group, group id, grs, groupe"
            ),
            "generic": names_in("generic, is generic, generic status, generic flag, generique, status"),
            "strength": names_in("strength, strength per unit, dosage, dose"),
            "units": names_in("units, number of units, pack size, unites"),
            "label": _LABEL,
            "ingredient": names_in("ingredient, ingredients, active ingredient, substance, inn, dci"),
            "group_label": names_in("group label, group name, libelle groupe"),
        },
    ),
    "codes": FileRole(
        "Code list",
        "Names or parents for diagnosis codes or drug classes: code, with label, parent or both.",
        {
            "code": names_in(
                "code, concept id, descendant concept id, atc code, atc, icd10, icd code, icd9 code, child"
            )
        },
        {
            "parent": names_in("parent, parent code, ancestor concept id, ancestor"),
            "label": [*_LABEL, "atc name"],
        },
    ),
}

RECORDS = ("deliveries", "diagnoses")
OF_PATIENTS = tuple(name for name, role in ROLES.items() if "patient" in role.required)

# Each column's label, and what it holds.
COLUMNS = {
    "patient": ("Patient", "What tells one patient from another"),
    "date": ("Date", "The day of each row"),
    "start": ("Start", "The first day observed"),
    "end": ("End", "The last day observed"),
    "drug": ("Drug code", "The code of the product"),
    "quantity": ("Quantity", "The number of packs"),
    "supply": ("Days’ supply", "How many days the delivery lasts"),
    "until": ("Last day on the drug", "Used where there is no days’ supply"),
    "setting": ("Setting", "Says which rows are inpatient"),
    "admission": ("Admission", "The first day in hospital"),
    "discharge": ("Discharge", "The last day in hospital"),
    "born": ("Birth", "The date or the year"),
    "sex": ("Sex", "F or M, female or male, or 2 or 1"),
    "ingredient": ("Ingredient", "Several are joined by + or ;"),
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
