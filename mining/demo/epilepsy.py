"""The demo's synthetic claims, with a pattern study."""

from careweb.accounts.models import Member
from mining.datasets.services.claims import add_files
from mining.engines.patterns.parameters import ClaimsQuery
from mining.engines.synthetic.claims import synthetic_claims
from mining.models.datasets import Dataset
from mining.studies.services import studies

PATIENTS, DELIVERIES_EACH, DRUGS, SEED = 4000, 75, 96, 1


def add_to(member: Member) -> None:
    made = synthetic_claims(PATIENTS, deliveries_each=DELIVERIES_EACH, drugs=DRUGS, seed=SEED)
    dataset = member.hospital.datasets.create(
        kind=Dataset.Kind.CLAIMS, name="Epilepsy claims", is_synthetic=True
    )
    note = "Generated, with a switch from brand to generic levetiracetam planted before some seizures."
    add_files(dataset, made.parts(), {"notes": [note]})
    query = ClaimsQuery(outcome=("G40", "G41"), atc=("N03A",), switches=1)
    name = "Generic switches before a seizure"
    studies.start_study(actor=member, dataset=dataset, kind="patterns", name=name, parameters=query)
