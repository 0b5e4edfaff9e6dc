"""The demo's synthetic heart-failure log, with a pathway and two studies."""

from careweb.accounts.models import Member
from mining.datasets.services.logs.storage import store_log
from mining.engines.pathways.discovery.inference import PathwayParameters
from mining.engines.synthetic.heart_failure import heart_failure_pathway, heart_failure_practice
from mining.models.datasets import Dataset
from mining.pathways.services import library
from mining.pathways.services.conformance import ConformanceParameters
from mining.studies.services import studies


def add_to(member: Member) -> None:
    log = heart_failure_practice()
    dataset = member.hospital.datasets.create(
        kind=Dataset.Kind.LOG,
        name="Heart failure",
        is_synthetic=True,
        shared_attributes=list(log.case_attributes),
    )
    store_log(
        dataset, log, {"notes": ["Simulated from a made-up pathway. One of the two sites departs from it."]}
    )
    note = "Made up for the demo. It is no guideline."
    saved = library.create(
        actor=member, name="Heart failure protocol", pathway=heart_failure_pathway(), note=note
    )
    for kind, name, parameters in (
        (
            "conformance",
            "Departures from the heart-failure protocol",
            ConformanceParameters(pathway=saved.name, version=1),
        ),
        ("pathway", "The heart-failure pathway in practice", PathwayParameters()),
    ):
        studies.start_study(actor=member, dataset=dataset, kind=kind, name=name, parameters=parameters)
