import csv
import io

from tests.site.api.client import Api
from tests.site.claims import STUDY, add_claims


def test_patterns_their_patients_and_the_csv_agree(ward):
    api, run = Api(ward.researcher), ward.study("patterns", add_claims(ward), **STUDY).pk
    listed = api("get", "patterns", run, page_size=5000)["results"]
    exported = csv.DictReader(io.StringIO(api.send("get", "patterns_csv", run).content.decode("utf-8-sig")))
    counts = {row["pattern"]: int(row["case_only"]) for row in exported}
    assert {row["pattern"]: row["figures"]["case_only"] for row in listed} == counts
    patients = api("get", "pattern_patients", run, 1, side="case", page_size=2)
    assert (patients["count"], len(patients["results"])) == (listed[0]["figures"]["case_only"], 2)

    (finding,) = api("get", "pattern_findings", run)["results"]
    assert [finding["pattern"]] == api("get", "patterns", run, findings=True)["results"] == listed[:1]
    folded = api("get", "patterns", run, explained_by=1)["results"]
    assert folded == [row for row in listed if row["explained_by"] == listed[0]["pattern"]]
    assert finding["explains"] == len(folded) > 0
    (own,) = (it for it in finding["across_windows"] if (it["window"], it["lag"]) == (90, 0))
    assert own["low"] == listed[0]["figures"]["adjusted_ci_low"] > 1
    assert [len(it["controls"]) for it in finding["exposure_by_day"]] == [180, 180]
