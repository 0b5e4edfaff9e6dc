import numpy as np
import pytest

from mining.engines.anomaly.context.encoding import EncodedLog, ReferenceNames
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.events import EventFilter
from mining.engines.criteria.values import Values
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.free_text import HIDDEN, codes_among, find_free_text, is_free_text, without_free_text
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


RECORD_NUMBERS = [str(number) for number in np.random.default_rng(0).integers(10**4, 10**7, 60)]
FERRITIN = [str(round(30 * 1.2**step)) for step in range(45)]


@pytest.mark.parametrize(
    ("kept", "withheld"),
    [
        ([], RECORD_NUMBERS),
        ([], [f"{number}.0" for number in RECORD_NUMBERS]),
        (["48113.5", "250112.7", "91377.0"], []),
        (["12", "140", "8.5"] * 30, ["48113", "0004471", "4471900"]),
        (FERRITIN, ["4471923"]),
        ([str(1000 * count) for count in range(150, 400, 7)], ["253412"]),
        ([f"platelets={count}000; hb=13" for count in range(150, 160)], ["sample=48113; hb=13"]),
        (["48113 U/L", "48113.5", ">100000", *["260385"] * 5], ["48114"]),
    ],
)
def test_a_long_number_is_shown_only_as_a_measurement_or_a_code(kept, withheld):
    assert shown(log_of(*kept, *withheld)) == kept + [HIDDEN] * len(withheld)
    assert not find_free_text(log_of(*kept, "7"))


def test_a_long_number_is_judged_by_its_own_activity():
    cases = zip(FERRITIN, RECORD_NUMBERS, strict=False)
    log = EventLog.of(
        {it: [Event("Ferritin", 0, None, level), Event("Sample", 1, None, it)] for level, it in cases}
    )
    assert sorted(shown(log)) == sorted(FERRITIN + [HIDDEN] * len(FERRITIN))


@pytest.mark.parametrize(
    ("results", "is_allowed"), [([*FERRITIN, "Ann is well"], True), (RECORD_NUMBERS, False)]
)
def test_bounds_cannot_find_a_withheld_number(results, is_allowed):
    codes = find_free_text(log_of(*results))["result"]
    for known in (codes, codes_among(codes, results[:3])):  # The second is a cohort's.
        reader = Visibility(withheld={"result": known})
        assert reader.allows(EventFilter(result=Values(minimum=9_999)).reveals)
        assert reader.allows(EventFilter(result=Values(minimum=50_000)).reveals) == is_allowed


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


def with_results(results):
    return EventLog.of({case: [Event("Test", 0, None, result)] for case, result in results.items()})


@pytest.mark.parametrize(
    ("case", "typed"),
    [("48113", "48113"), ("MRN-0048113", "48113"), ("48113", "48113.0"), ("48113", "ferritin=48113; hb=13")],
)
def test_a_cases_own_number_is_withheld_even_among_measurements_as_large(case, typed):
    levels = FERRITIN if "=" not in typed else [f"ferritin={it}; hb=13" for it in FERRITIN]
    others = {f"case {place}": level for place, level in enumerate(levels)}
    assert shown(with_results(others | {case: typed})) == [*levels, HIDDEN]
    assert shown(with_results(others | {"another": typed})) == [*levels, typed]


def test_four_digits_are_withheld_where_chance_does_not_explain_them():
    log = with_results({"4471": "4471", "4472": "4472", "4473": "2500", "7": "7"})
    assert shown(log) == [HIDDEN, HIDDEN, "2500", "7"]
    reader = Visibility(withheld=find_free_text(log))
    assert reader.allows(EventFilter(result=Values(minimum=999)).reveals)
    assert not reader.allows(EventFilter(result=Values(minimum=4_470)).reveals)
    assert not find_free_text(with_results({"4471": "4471", "4472": "1800", "4473": "2500"}))


@pytest.mark.parametrize("value", ["4471923", "4471", "Ann Lee"])
def test_the_stays_of_one_patient_do_not_make_a_code(value):
    patients = TextColumn.of([value if value.isdigit() else "1"] * 5)
    assert find_free_text(log_of(*[value] * 5)).get("result", [value]) == [value]
    assert is_free_text(value, find_free_text(log_of(*[value] * 5), patients=patients)["result"])


def test_a_note_is_withheld_beside_a_long_measurement():
    counts = [f"platelets={count}000; note=normal" for count in range(150, 160)]
    withheld = ["platelets=161000; note=Ann Lee told", "4471923"]
    assert shown(log_of(*counts, *withheld)) == counts + [HIDDEN] * 2
