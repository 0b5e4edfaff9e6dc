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
