import numpy as np
import pytest

from mining.engines.anomaly.context.encoding import EncodedLog, ReferenceNames
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.free_text import HIDDEN, find_free_text, without_free_text
from mining.engines.pathways.discovery.guards import ResultColumn


def log_of(*results):
    return EventLog.of({str(case): [Event("Test", 0, None, result)] for case, result in enumerate(results)})


def shown(log):
    masked = without_free_text(log, find_free_text(log))
    return [masked.result[event] for event in range(log.event_count)]


@pytest.mark.parametrize(
    "value",
    ["7", "-0.25", "1e-05", "<5", ">= 60", "120 mg/L", "120/80", "120/80 mmHg", "3-5", "1:64", "37,2 °C",
     "98%", "4.5 x10^9/L", "4.5 10*9/L", "60 mL/min/1.73m2", "12 /min", "5 µmol/l", "Positive",
     "not detected", "++", "B", "sys=120; dia=80", ""],
)  # fmt: skip
def test_a_measurement_or_standard_word_is_shown_even_once(value):
    assert shown(log_of(value, "Seen by her son")) == [value, HIDDEN]


@pytest.mark.parametrize(
    "value",
    ["Li", "120 Smith", "5 mg for Ann", "19870312", "0612345678", "12/03/1987", "1987-03-12", "12.03.87",
     "03/1987", "1987-03", "555-0100", "name=Ann; age=40", "positive, Ann told", "7\nAnn"],
)  # fmt: skip
def test_anything_else_that_is_rare_is_withheld(value):
    assert shown(log_of(value, "7")) == [HIDDEN, "7"]


def test_a_code_is_short_no_date_and_shared_by_five_cases():
    values = (
        ["sinus"] * 5 + ["260385009"] * 5 + ["flutter"] * 4 + ["word " * 9, "2024-03-01", "1 March 2024"] * 5
    )
    assert shown(log_of(*values)) == values[:10] + [HIDDEN] * 19
    of_one_case = EventLog.of({"a": [Event("Note", at, None, "Ann is well") for at in range(9)]})
    assert shown(of_one_case) == [HIDDEN] * 9


def test_a_detector_judges_a_new_text_as_it_does_the_withheld_ones():
    """A monitor learns from a log without free text, and gets live events as they are."""
    log = log_of(*["sinus"] * 5, "Ann is well", "Bo is not")
    masked = without_free_text(log, find_free_text(log))
    names = ReferenceNames.of(masked)
    np.testing.assert_array_equal(EncodedLog.of(log, names).details, EncodedLog.of(masked, names).details)


def test_withheld_notes_decide_no_branch():
    log = log_of(*(f"Note on patient {number}" for number in range(40)))
    masked = without_free_text(log, find_free_text(log))
    assert ResultColumn(masked, {}).summary(np.arange(40)) == ({}, {0})
