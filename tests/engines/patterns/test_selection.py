"""Cohorts of claims."""

from mining.engines.criteria.cohorts import Definition
from mining.engines.patterns.selection import restricted
from mining.engines.synthetic.claims import synthetic_claims


def test_a_code_is_found_however_it_is_spelled():
    tables = synthetic_claims(40, deliveries_each=1, drugs=1)
    having = sorted(set(tables.diagnoses.filter(code="G40.3")["patient"]))
    assert 0 < len(having) < 40
    for code in ("G403", "G40.3", "g40.3"):
        assert restricted(tables.claims(), Definition(has_all=(f"Diagnosis {code}",))).patients == having
