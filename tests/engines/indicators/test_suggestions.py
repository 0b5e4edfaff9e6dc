"""The indicators that a log's content suggests."""

from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.suggestions import suggest
from mining.engines.logs.activities.settings import ActivitySettings
from tests.engines import dated_stays


def test_a_step_with_only_a_date_gets_a_limit_in_days(tmp_path):
    cases = LogCases(dated_stays.log_of(dated_stays.dated_prescriptions(1), tmp_path), dated_stays.ZONE)
    found = suggest(cases, ["Arrival", "Admission", "Discharge", "Prescription"], ActivitySettings())
    limits = [it.definition.measure for it in found if "Prescription" in it.name]
    assert [(it.within, it.unit) for it in limits] == [(1, "days")]
