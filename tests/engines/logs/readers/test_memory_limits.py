"""Files that would take far more memory than their size, or are damaged within."""

import io

import polars as pl
import pytest
import xlsxwriter

from careweb.errors import Refusal


def workbook(notes):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["case", "activity", "time", "note"])
        for row, note in enumerate(notes, 1):
            sheet.write_row(row, 0, [4, "Triage", "2024-01-01", note])
    return file.getvalue()


def test_a_long_text_may_be_in_a_workbook_once_but_not_in_every_row(read):
    assert read(workbook(["x" * 32_000] + ["short"] * 5000)).log.event_count == 5001
    with pytest.raises(Refusal, match="long text"):
        read(workbook(["x" * 32_000] * 5000))


def test_damaged_parquet_is_refused_and_prints_nothing(read, capfd):
    frame = pl.DataFrame({"case": range(50), "activity": ["a", "b"] * 25, "time": ["2024-01-01"] * 50})
    frame.write_parquet(file := io.BytesIO(), compression="uncompressed")
    data = bytearray(file.getvalue())
    data[464] = 0  # In a page's header, where it makes polars panic.
    with pytest.raises(Refusal, match="damaged"):
        read(bytes(data))
    assert capfd.readouterr().err == ""


def test_a_workbook_that_would_take_gigabytes_is_refused_unread(read):
    with pytest.raises(Refusal, match="MB of memory"):
        read(workbook(["x" * 32_000] * 40_000))


def test_a_stray_cell_may_make_a_small_sheet_twenty_million_cells(read):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["case", "activity", "time"])
        sheet.write_row(1, 0, [4, "Triage", "2024-01-01"])
        sheet.write(999_999, 19, " ")
    assert read(file.getvalue()).log.event_count == 1
