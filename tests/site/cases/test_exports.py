"""A log as a file."""

import csv
from dataclasses import replace
from io import StringIO

import pytest

from mining.cases.services import exporting
from mining.datasets.services.logs.storage import load_log
from mining.engines.logs.event_log import TextColumn
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from tests.site.ward import IDENTIFIER, PRIVATE, YEAR, client_of, marked_log


@pytest.mark.parametrize("ending", ["csv", "xes"])
def test_an_export_reads_back_as_the_role_may_see_it(ward, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(exporting, "EVENTS_PER_PART", 200)
    log = marked_log()
    doses = TextColumn.of([f"{PRIVATE} é{number % 3}" for number in range(log.event_count)])
    dataset = ward.add_log(replace(log, event_attributes={"dose": doses}), shared=["group"])

    def exported(member):
        content = client_of(member).get(ward.url("case:export", dataset.pk, ending)).getvalue()
        (tmp_path / "log").write_bytes(content)
        read = read_log(tmp_path / "log", ReadOptions(), event_attributes=True).log
        assert all(name.startswith("=") for name in read.activity.names)  # Reading undoes the escape.
        if ending == "csv":
            cells = [cell for row in csv.reader(StringIO(content.decode())) for cell in row]
            assert any(cell.startswith("'=") for cell in cells)
            assert not any(cell.startswith("=") for cell in cells)
        return content.decode(), read.take(sorted(range(read.case_count), key=read.case_ids.__getitem__))

    _, full = exported(ward.admin)
    expected = replace(log, event_attributes={"dose": doses}).take(
        sorted(range(60), key=log.case_ids.__getitem__)
    )
    assert (full.case_ids, list(full.start), list(full.end)) == (
        expected.case_ids,
        list(expected.start),
        list(expected.end),
    )
    assert list(full.event_attributes["dose"].codes) == list(expected.event_attributes["dose"].codes)
    text, limited = exported(ward.researcher)
    assert not any(secret in text for secret in (IDENTIFIER, PRIVATE, f"{YEAR}-"))
    assert list(limited.start) == list(load_log(dataset.version).elapsed)
    assert list(limited.case_attributes) == ["group"]
