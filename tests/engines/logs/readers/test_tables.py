import gzip
import io
import zipfile
from datetime import UTC, date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.columns import guess_column
from mining.engines.logs.readers.reading import preview
from mining.engines.logs.readers.refusals import BadRows, EncodingNeeded, SheetNeeded
from mining.engines.logs.readers.tables import read_table

CLEAN = "case,activity,time\nNA,Échographie,2023-05-17 08:00\n0042,Dose 5 µg,2023-05-18 09:30\n"
EVENTS = ["NA|Échographie|2023-05-17T08:00:00Z", "0042|Dose 5 µg|2023-05-18T09:30:00Z"]
HEADER = ["case", "activity", "time"]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def workbook(sheets, first_row=0, hidden=()):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, first_row):
                sheet.write_row(number, 0, row)
            if name in hidden:
                sheet.hide()
    return data.getvalue()


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.replace("case,activity,time", "CASE_ID,Activity Name,TimeStamp"),
    "titles": "Ward 2, May; draft\nPrinted,2023-06-01,by export\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" * 300 + CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN.replace("\n0042", "\ncase,activity,time\n0042"),
    "spaced quotes": CLEAN.replace(",Échographie,", ', "Échographie" ,'),
    "nul": CLEAN.replace("Dose", "Do\0se"),
    "decomposed accent": CLEAN.replace("É", "E\u0301"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"export/log.txt": CLEAN, "__MACOSX/._log.txt": "x"}),
    "gzip in zip": zipped({"log.gz": gzip.compress(CLEAN.encode())}),
    "workbook in zip": zipped({"a": workbook({"Log": [row.split(",") for row in CLEAN.splitlines()]})}),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_events(events, way):
    assert events(SAVED_AS[way]) == EVENTS


@pytest.mark.parametrize("name", ["≥5 µg/L", "€5 año", "検査", "Łódź"])
def test_sound_utf8_is_never_taken_for_another_encoding(read, name):
    assert read(f"case,activity,time\n1,{name},2023-01-01").log.activity.names == [name]
    assert read(f"{name}\ncase,activity,time\n1,{name},2023-01-01").log.activity.names == [name]


def test_a_file_taken_for_windows_1252_says_so(read):
    polish = "case,activity,time\n1,Przyjęcie,2023-01-01".encode("cp1250")
    assert "read as Windows-1252" in read(polish).notes[0]
    named = read(polish, encoding="cp1250")
    assert (named.log.activity.names, named.notes) == (["Przyjęcie"], [])
    assert read(CLEAN).notes == read(CLEAN.encode("utf-16")).notes == []


def test_other_encodings_are_named(read, events):
    with pytest.raises(EncodingNeeded):
        read(CLEAN.encode("utf-16-le"))
    with pytest.raises(EncodingNeeded, match="not utf-8"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")
    assert events(CLEAN.encode("utf-16-le"), encoding="utf-16-le") == EVENTS


def test_rows_are_numbered_as_a_spreadsheet_shows_them(file):
    table = read_table(file('Title\n\na,b,c\nx,"two\nlines",z\n\nx,y,z\n'))
    assert table.columns == ["a", "b", "c"]
    assert table.rows.to_list() == [4, 6]
    assert read_table(file(workbook({"S": [["a", "b"], [], ["x", "y"]]}, first_row=3))).rows.to_list() == [6]


def test_a_table_may_have_no_header(file):
    table = read_table(file("610\tN03AX\tsyrup, 5 ml\n611\tN03AG\ttablet, coated\n"))
    assert table.frame.row(0, named=True) == {
        "column 1": "610",
        "column 2": "N03AX",
        "column 3": "syrup, 5 ml",
    }
    assert read_table(file("a\tb\nc\td\n"), header=False).frame.height == 2


def test_columns_are_guessed_in_order_of_the_synonyms():
    assert guess_column(["Qty", "Quantité", "x"], ["quantite", "qty"]) == "Quantité"
    assert guess_column(["x"], ["qty"]) is None


def test_odd_column_names_are_only_names(read):
    log = read("case,activity,time,*,^.*$,a,a\n1,X,2023-01-01,p,q,r,s\n").log
    assert [column[0] for column in log.case_attributes.values()] == ["p", "q", "r", "s"]


def test_an_inch_mark_is_text_but_an_open_quote_is_refused(read):
    assert read('case,activity,time\n1,5" gauze,2023-01-01\n1,X,2023-01-02\n').log.event_count == 2
    with pytest.raises(Refusal, match=r"Row 3 .* quotation mark"):
        read('case,activity,time\n1,X,2023-01-01\n1,"Y,2023-01-01\n1,"Z",2023-01-02\n')


def test_a_late_row_with_shifted_cells_is_bad(read):
    with pytest.raises(BadRows, match=r"Row 502 .* more cells"):
        read("case,time,activity\n" + "1,2023-01-01,X\n" * 500 + "1,2023-01-01,Scan, head\n")


def test_excel_dates_times_and_numbers(events):
    rows = [["case", "activity", "date", "time", "result"], [1001, "CRP", date(2023, 2, 1), time(9, 5), 2.5]]
    assert events(workbook({"Log": rows})) == ["1001|CRP|2023-02-01T09:05:00Z||2.5"]


def test_dates_that_excel_may_have_swapped_are_pointed_out(read):
    rows = [HEADER, [1, "A", date(2023, 12, 5)], [1, "B", "13/05/2023"]]
    assert "swapped" in read(workbook({"Log": rows})).notes[0]


def test_the_sheet_is_found_or_asked_for(read, file):
    log = [HEADER, [1, "A", datetime(2023, 2, 1, 9)]]
    assert read(workbook({"About": [["Notes"], ["None"]], "Log": log})).options.sheet == "Log"
    assert read(workbook({"New": log, "Old": log}, hidden=["Old"])).options.sheet == "New"
    both = workbook({"May": log, "June": [*log, log[1]]})
    with pytest.raises(SheetNeeded, match=r"May.*June"):
        read(both)
    assert read(both, sheet="june").log.event_count == 2
    shown = preview(file(both))
    assert (shown.sheets, shown.problem.field, shown.columns) == (["May", "June"], "sheet", HEADER)


def test_a_changed_byte_in_a_workbook_is_noticed(read):
    with zipfile.ZipFile(io.BytesIO(workbook({"Log": [HEADER, [1234, "A", "2023-02-01"]]}))) as book:
        stored = zipped({name: book.read(name) for name in book.namelist()}, zipfile.ZIP_STORED)
    assert read(stored).log.case_ids == ["1234"]
    with pytest.raises(Refusal, match="damaged"):
        read(stored.replace(b">1234<", b">1235<"))


def test_parquet_types_become_text(events):
    data = io.BytesIO()
    moment = pl.Series([datetime(2023, 7, 1, 8, tzinfo=UTC)]).dt.convert_time_zone("Europe/Paris")
    pl.DataFrame({"case": [7.0], "activity": ["A\0"], "time": moment, "codes": [[1, 2]]}).write_parquet(data)
    assert events(data.getvalue()) == ["7|A|2023-07-01T08:00:00Z"]


REFUSED = {
    "is empty": b"",
    "no rows": "case,activity,time\n",
    "cut short": gzip.compress(CLEAN.encode())[:-9],
    "damaged": workbook({"Log": [HEADER]})[:-40],
    "Parquet": b"PAR1 and no more",
    "unusual method": zipped({"a.csv": CLEAN}, zipfile.ZIP_BZIP2),
    "times over": gzip.compress(gzip.compress(gzip.compress(CLEAN.encode()))),
    "PDF": b"%PDF-1.7",
    "JSON": '[{"case": 1}]',
    "cells for its size": "case,activity,time" + ",x" * 1000 + "\n" * 50_000,
    "cells": workbook({"Log": [[1] + [None] * 999 + [2]]}, first_row=1_000_000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_table_is_refused(read, cause):
    with pytest.raises(Refusal, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("FILE_BYTES", "2 bytes"),
        ("UNPACKED_BYTES", "2 unpacked bytes"),
        ("ROWS", "2 rows"),
        ("COLUMNS", "2 columns"),
        ("CELLS", "2 cells"),
        ("CELL_LENGTH", "2 characters a cell"),
        ("NAME_LENGTH", "2 characters"),
        ("EVENTS_PER_CASE", "2 events a case"),
        ("ACTIVITIES", "2 activities"),
    ],
)
def test_each_limit_is_named_when_passed(read, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 2)
    text = "c,a,t\n1,Admit,2023-01-01\n1,Scan,2023-01-01\n1,Exit,2023-01-01\n"
    with pytest.raises(Refusal, match=f"limit of {words}"):
        read(gzip.compress(text.encode()), case="c", activity="a", start="t")


def test_a_file_made_to_swell_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_ALLOWANCE", 1000)
    with pytest.raises(Refusal, match="unpacked bytes a byte"):
        read(gzip.compress(b"a" * 3_000_000))


@pytest.mark.parametrize("space", [" ", "\t", "\u00a0"])
@pytest.mark.parametrize("place", [0, 4, 5, 18, 19, 21, 99])
def test_one_space_at_any_edge_of_a_cell_is_trimmed(events, space, place):
    text = "case,activity,time\n1,A,2024-01-01 09:00"
    assert events(text[:place] + space + text[place:]) == ["1|A|2024-01-01T09:00:00Z"]
