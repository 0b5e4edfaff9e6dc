"""Whose stay each live case is, in a log that names each stay's patient in an attribute."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from django.db.models import Q

from mining.datasets.services import erased_patients, saved_recipes
from mining.engines.logs.attribute_matching import spelt_as
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.monitoring.stream import EventReport, attributes_from
from mining.models.monitors import Monitor
from mining.monitors.services.timelines import own_reports


def not_yet_logged(monitor: Monitor) -> Iterator[tuple[int, str]]:
    """Yield each case's key with its patient's identifier, for the stays that the log still lacks."""
    recipe = saved_recipes.read_by(monitor.dataset.version)
    if saved_recipes.patient_attribute(recipe):
        for stay in monitor.stays.filter(Q(is_closed=False) | Q(unlogged_since__isnull=False)).iterator():
            if patient := _patient_named(recipe, own_reports(stay)):
                yield stay.case_id, patient


def shut_out_erased(monitor: Monitor, sent: Mapping[str, Sequence[EventReport]]) -> None:
    """List as erased the cases whose events name an erased patient, and drop what they have sent so far.

    Their later events need not name the patient again.
    """
    hospital = monitor.dataset.hospital
    described = {case: reports for case, reports in sent.items() if any(it.attributes for it in reports)}
    if not described or not hospital.erased_patients.exists():
        return
    recipe = saved_recipes.read_by(monitor.dataset.version)
    patient_of = {case: _patient_named(recipe, reports) for case, reports in described.items()}
    erased = erased_patients.erased_among(
        hospital, filter(None, patient_of.values()), erased_patients.PATIENTS
    )
    for case in (case for case, patient in patient_of.items() if patient in erased):
        stay = hospital.pseudonym(case)
        erased_patients.add_stay(hospital, stay, patient=hospital.pseudonym(patient_of[case]))
        monitor.stays.filter(case__dataset=monitor.dataset_id, case__pseudonym=stay).delete()


def _patient_named(recipe: Recipe | None, reports: Iterable[EventReport]) -> str:
    attribute = saved_recipes.patient_attribute(recipe)
    value = spelt_as(attributes_from(reports), [attribute]).get(attribute, "") if attribute else ""
    return value if saved_recipes.names_a_patient(recipe, value) else ""
