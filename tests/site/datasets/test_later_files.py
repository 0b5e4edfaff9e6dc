"""What a later file does to attributes, to rows that were left out, and to claims."""

import pytest

from mining.datasets.services.claims import load_claims, open_catalogues
from mining.datasets.services.logs import quality, versions
from tests.site.api.client import Api
from tests.site.html_forms import form_with
from tests.site.read_back import stored
from tests.site.ward import client_of, run_jobs

HEADER = "case,activity,start,end\n"
GOOD = "1,Triage,2024-01-01 09:00,\n2,Triage,2024-01-09 09:00,\n"
# Case 1 loses a row, case 3 both of its own, and the last row has no case.
BAD = (
    "1,Scan,2024-01-01 11:00,2024-01-01 10:00\n3,Triage,2024-01-02 11:00,2024-01-02 10:00\n"
    "3,Scan,sometime,\n,Scan,2024-01-03 09:00,\n"
)
CORRECTED = BAD.replace("10:00", "12:00").replace("sometime", "2024-01-02 13:00").replace("\n,", "\n2,")


def add(ward, rows, into=None):
    return ward.confirm(ward.upload(HEADER + rows, into=into), skip_bad_rows="on").context["dataset"]


def lost(dataset):
    """The details of the two checks of rows, and the row numbers that are listed."""
    found = {result.check.name: result.detail for result in quality.check_results(dataset.version)}
    files = versions.left_out(dataset.version)
    assert all(file["count"] == len(file["rows"]) == len(file["patients"]) for file in files)
    return found["reversed"], found["unreadable"], [[row for row, _ in file["rows"]] for file in files]


def test_rows_that_are_left_out_again_count_once_and_corrected_ones_no_more(ward):
    upload = ward.upload(HEADER + GOOD + BAD)
    assert "loses all of 1 case" in client_of(ward.admin).get(upload.get_absolute_url()).text
    page = ward.confirm(upload, skip_bad_rows="on")
    assert "Left out 1 case with no row that could be read" in page.text
    dataset, with_a_case = page.context["dataset"], "2 rows, and with them the whole of 1 case"
    assert lost(dataset) == (with_a_case, with_a_case, [[4, 5, 6, 7]])
    assert lost(dataset := add(ward, GOOD + BAD, dataset)) == (with_a_case, with_a_case, [[4, 5, 6, 7]])
    assert lost(add(ward, GOOD + CORRECTED, dataset)) == ("", "", [])


def test_a_later_file_settles_only_the_rows_that_it_has_again(ward):
    dataset = add(ward, GOOD + BAD)
    later = "1,Scan,2024-01-01 11:00,2024-01-01 10:00\n1,Leave,2024-02-01 09:00,\n3,Leave,2024-02-02 09:00,\n"
    assert lost(dataset := add(ward, later, dataset)) == ("2 rows", "2 rows", [[2], [5, 6, 7]])
    whole_case = "3,Triage,2024-01-02 11:00,\n3,Scan,2024-01-02 13:00,\n3,Leave,2024-02-02 09:00,\n"
    assert lost(add(ward, whole_case, dataset)) == ("1 row", "1 row", [[2], [7]])


def test_a_later_file_keeps_attributes_and_corrects_its_first_repeated_event(ward):
    header = "case;activity;time;result;Ward;Weight\n"
    first = "1;Triage;2024-01-30 08:00;;ICU;70,5\n1;CRP;2024-01-31 06:00;pending;ICU;70,5\n"
    later = "1;CRP;2024-01-31 06:00;120;ICU;70,5\n2;Triage;2024-02-01 08:00;;ICU;81,5\n"
    moved = "3;Triage;2024-02-02 08:00;;A;60,0\n3;Leave;2024-02-03 08:00;;B;60,0\n"
    dataset = ward.confirm(ward.upload(header + first), resource="").context["dataset"]
    ward.confirm(ward.upload(header + later + moved, into=dataset))
    assert [event.result for event in stored(ward)["1"]] == ["", "120"]
    api = Api(ward.admin)
    api("patch", "dataset", dataset.pk, body={"shared_attributes": ["Ward", "Weight"]})
    for condition in ({"name": "Ward", "values": ["ICU"]}, {"name": "Weight", "minimum": 70}):
        body = {"criteria": [{"kind": "attribute"} | condition]}
        assert api("post", "search_cases", dataset.pk, body=body)["count"] == 2


def test_a_later_files_own_date_order_and_encoding_win(ward):
    first = "case,activity,time\n1,Příjem,13/01/2024 09:00\n".encode("cp1250")
    dataset = ward.confirm(ward.upload(first), encoding="cp1250").context["dataset"]
    ward.confirm(ward.upload("case,activity,time\n2,Příjem,01/13/2024 09:00\n", into=dataset))
    assert stored(ward)["2"] == stored(ward)["1"]
    assert stored(ward)["2"][0].activity == "Příjem"


def test_leave_to_drop_bad_rows_is_asked_again_when_the_settings_change(ward):
    upload = ward.upload(HEADER + "1,A,01/02/2024,\n2,A,13/02/2024,\n3,A,14/02/2024,\n1,B,never,\n")
    page = ward.confirm(upload, skip_bad_rows="on", day_order="month")
    assert not ward.hospital.datasets.exists()
    assert [row for row, _ in page.context["bad_rows"]] == [3, 4, 5]
    assert not page.context["form"]["skip_bad_rows"].value()
    ward.confirm(upload, skip_bad_rows="on")
    assert set(stored(ward)) == {"1"}


@pytest.mark.parametrize("extension", ["csv", "xes"])
def test_an_export_imports_as_the_same_events_and_adds_nothing(ward, extension):
    rows = [
        f"-1,={at},2024-01-0{at + 1} 09:00,{it},@lab,+A" for at, it in enumerate(["++", "-ve", "'+", "-3"])
    ]
    content = "\n".join(["Stay,Activity,When,Result,Resource,=Ward", *rows]).replace("'", "''")
    dataset = ward.confirm(ward.upload(content), case="Stay").context["dataset"]
    before = stored(ward)
    assert [event.result for event in before["-1"]] == ["++", "-ve", "'+", "-3"]
    export = b"".join(client_of(ward.admin).get(ward.url("case:export", dataset.pk, extension)))
    page = ward.confirm(ward.upload(export, into=dataset))
    assert "not doubled: 4 events" in page.text
    assert stored(ward) == before
    assert page.context["version"].vocabulary.attributes == ["=Ward"]


def test_claims_that_overlap_count_once_whichever_file_is_taken_out(ward):
    files = {
        "a.csv": "1,2021-01-01,X\n1,2021-02-01,X\n1,2021-02-01,X\n",
        "b.csv": "1,2021-02-01,X\n1,2021-03-01,X\n2,2021-02-01,X\n",
        "c.csv": "1,2021-02-01,X\n1,2021-02-01,X\n1,2021-02-01,X\n1,2021-03-01,X\n",
    }
    claims, counts = None, []

    def count():
        claims.refresh_from_db()
        counts.append(len(load_claims(claims.version).deliveries))
        assert claims.version.event_count == open_catalogues(claims.version).delivered["X"] == counts[-1]

    for name, rows in files.items():
        page = ward.confirm(ward.upload(f"patient,date,drug\n{rows}", "deliveries", name, into=claims))
        claims = page.context["dataset"]
        count()
    assert "not doubled: 3 rows" in page.text
    whole = claims.version
    for name in ("a.csv", "c.csv"):
        file = claims.version.claims_files.get(name=name)
        client_of(ward.admin).post(ward.url("claims:remove_file", claims.pk, file.pk))
        count()
    assert counts == [3, 5, 6, 5, 3]
    assert len(load_claims(whole).deliveries) == 6


def test_leave_to_drop_bad_rows_holds_after_a_column_was_chosen(ward):
    upload = ward.upload("who,activity,start,result\n1,A,2024-01-01 09:00,2\n1,B,later,\n")
    client = client_of(ward.admin)
    for change in ({"case": "who"}, {"skip_bad_rows": "on"}):
        form_with(client.get(upload.get_absolute_url()), "Import").send(client, change)
        run_jobs()
    assert set(stored(ward)) == {"1"}
