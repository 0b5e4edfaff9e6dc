"""Studies that nobody named can still be told apart."""

from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS


def test_a_second_default_study_is_numbered_and_keeps_its_number(ward):
    defaults = {"actor": ward.researcher, "parameters": STUDY_KINDS["anomaly"].parameters.checked({})}
    first, second = (studies.start_study(dataset=ward.log, kind="anomaly", **defaults) for _ in range(2))
    assert second.name == f"{first.name} (2)"
    studies.delete_study(actor=ward.researcher, study=first.study)
    assert studies.start_run(study=second.study, **defaults).name == second.name
