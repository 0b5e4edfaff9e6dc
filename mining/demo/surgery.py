"""The demo's synthetic surgical log, with labels and three studies."""

from careweb.accounts.models import Member
from mining.datasets.services.logs.storage import store_log
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log
from mining.labels.services.labels import annotate_many
from mining.models.datasets import Dataset
from mining.models.labels import Label
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS

CASES, PLANTED_SHARE, SEED = 600, 0.05, 1
STUDIES = {
    "anomaly": "Unusual care on the surgical ward",
    "pathway": "The surgical pathway in practice",
    "log_patterns": "Common sequences on the surgical ward",
}


def add_to(member: Member) -> None:
    planted = plant(surgical_log(CASES, SEED), PLANTED_SHARE, SEED)
    log = planted.log
    dataset = member.hospital.datasets.create(
        kind=Dataset.Kind.LOG,
        name="Surgical ward",
        is_synthetic=True,
        shared_attributes=list(log.case_attributes),
    )
    store_log(
        dataset, log, {"notes": [f"Generated, with an anomaly planted in {PLANTED_SHARE:.0%} of cases."]}
    )
    key_of = dict(dataset.cases.values_list("identifier", "pk"))
    anomalous = dict(zip(map(key_of.__getitem__, log.case_ids), planted.anomalous.tolist(), strict=True))
    annotate_many(member.user, anomalous, Label.Origin.SYNTHETIC)
    for kind, name in STUDIES.items():
        parameters = STUDY_KINDS[kind].parameters_for(dataset, {})
        studies.start_study(actor=member, dataset=dataset, kind=kind, name=name, parameters=parameters)
