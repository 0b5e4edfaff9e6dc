"""The demo's synthetic datasets, with their studies."""

from careweb.accounts.models import Member
from mining.datasets.services.claims import add_files
from mining.datasets.services.logs import activities
from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import EventLog
from mining.engines.synthetic.claims import synthetic_claims
from mining.engines.synthetic.heart_failure import heart_failure_pathway, heart_failure_practice
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.synthetic.surgery_faults import plant_faults
from mining.labels.services.labels import annotate_many
from mining.models.datasets import Dataset
from mining.models.labels import Label
from mining.models.studies import Run
from mining.pathways.services import library
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS

SEED = 1
SURGICAL_CASES, FAULTY_SHARE, UNTIDY_SHARE = 600, 0.05, 0.1
KEY_STEPS = ("Antibiotic prophylaxis", "Thrombosis prophylaxis")
PATIENTS, DELIVERIES_EACH, DRUGS = 4000, 75, 96


def add_epilepsy(member: Member) -> None:
    made = synthetic_claims(PATIENTS, deliveries_each=DELIVERIES_EACH, drugs=DRUGS, seed=SEED)
    claims = member.hospital.datasets.create(
        kind=Dataset.Kind.CLAIMS, name="Epilepsy claims", is_synthetic=True
    )
    note = "Generated, with a switch from brand to generic levetiracetam planted before some seizures."
    add_files(claims, made.parts(), {"notes": [note]})
    name = "Generic switches before a seizure"
    start_study(member, claims, "patterns", name, outcome=("G40", "G41"), atc=("N03A",), switches=1)


def add_heart_failure(member: Member) -> Dataset:
    note = "Simulated from a made-up pathway. One of the two sites departs from it."
    log = add_log(member, "Heart failure", heart_failure_practice(), note)
    protocol, note = "Heart failure protocol", "Made up for the demo. It is no guideline."
    library.create(actor=member, name=protocol, pathway=heart_failure_pathway(), note=note)
    name = "Deviations from the heart-failure protocol"
    start_study(member, log, "conformance", name, pathway=protocol, version=1)
    start_study(member, log, "pathway", "The heart-failure pathway in practice")
    return log


def add_surgery(member: Member) -> None:
    planted = plant_faults(surgical_log(SURGICAL_CASES, SEED), FAULTY_SHARE, UNTIDY_SHARE, SEED)
    note = (
        f"Generated. A step of care was left out or delayed in the {FAULTY_SHARE:.0%} of cases that are "
        f"labelled anomalous, and a row was duplicated in {UNTIDY_SHARE:.0%}. Prophylaxis is a key step."
    )
    log = add_log(member, "Surgical ward", planted.log, note, ActivitySettings(key_steps=KEY_STEPS))
    key_of = dict(log.cases.values_list("identifier", "pk"))
    anomalous = zip(planted.log.case_ids, planted.anomalous.tolist(), strict=True)
    annotate_many(member.user, {key_of[case]: it for case, it in anomalous}, Label.Origin.SYNTHETIC)
    start_study(member, log, "anomaly", "Unusual care on the surgical ward")
    start_study(member, log, "pathway", "The surgical pathway in practice")
    start_study(member, log, "log_patterns", "Common sequences on the surgical ward")


def start_study(member: Member, dataset: Dataset, kind: str, name: str, **given: object) -> Run:
    parameters = STUDY_KINDS[kind].parameters_for(dataset, given)
    return studies.start_study(actor=member, dataset=dataset, kind=kind, name=name, parameters=parameters)


def add_log(
    member: Member, name: str, log: EventLog, note: str, settings: ActivitySettings | None = None
) -> Dataset:
    dataset = member.hospital.datasets.create(
        kind=Dataset.Kind.LOG, name=name, is_synthetic=True, shared_attributes=list(log.case_attributes)
    )
    store_log(dataset, log, {"notes": [note]} | ({activities.KEY: settings.as_json()} if settings else {}))
    return dataset
