from mining.engines.anomaly.priority.bins import Bins
from mining.engines.logs.event_log import TextColumn


def test_a_later_result_finds_its_bin_under_any_spelling_of_the_unit():
    bins = Bins.of(TextColumn.of(["60 µmol/L", "90 µmol/L", "300 µmol/L"]))
    for result, expected in {"310 umol/l": 3, "95 mcmol/L": 2, "95": 2, "95 mg/dL": 0}.items():
        assert bins.by_code(TextColumn.of([result])).tolist() == [expected, 0], result
