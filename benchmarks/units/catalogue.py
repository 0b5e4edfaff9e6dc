"""The synthetic units, by name."""

from benchmarks.units.arthritis_clinic import ARTHRITIS_CLINIC
from benchmarks.units.breast_cancer import BREAST_CANCER
from benchmarks.units.chest_pain import CHEST_PAIN
from benchmarks.units.hip_fracture import HIP_FRACTURE
from benchmarks.units.labour_ward import LABOUR_WARD
from benchmarks.units.medical_ward import MEDICAL_WARD
from benchmarks.units.mental_health import MENTAL_HEALTH
from benchmarks.units.newborn_jaundice import NEWBORN_JAUNDICE
from benchmarks.units.stroke_unit import STROKE_UNIT

UNITS = {
    "chest pain": CHEST_PAIN,
    "medical ward": MEDICAL_WARD,
    "breast cancer": BREAST_CANCER,
    "labour ward": LABOUR_WARD,
    "arthritis clinic": ARTHRITIS_CLINIC,
    "stroke unit": STROKE_UNIT,
    "mental health": MENTAL_HEALTH,
    "hip fracture": HIP_FRACTURE,
    "newborn jaundice": NEWBORN_JAUNDICE,
}
HELD_OUT = ("hip fracture", "newborn jaundice")  # No coefficient is fitted on these.
