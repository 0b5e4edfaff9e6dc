"""Numbers, dates and times of day that a format holds as such."""

import io
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from mining.engines.logs.readers.input_files import open_single_file
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.tables import parse_sheets, parse_table, read_table
from mining.engines.progress import silent


def workbook(*sheets, first_column=0, **settings):
    """A cell is a value, or a value and its number format."""
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, settings) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows, 2):
                for column, cell in enumerate(row, first_column):
                    value, form = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(number, column, value, book.add_format({"num_format": form}))
    return data.getvalue()


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_time_of_day_is_the_same_in_both_date_systems(file, events, date_1904):
    day = (date(2023, 5, 17), "dd/mm/yyyy")
    clocks = [(0.375, "hh:mm"), (0, "h:mm AM/PM"), (0.75, "[h]:mm"), (1, "[h]:mm")]
    rows = [
        ["case", "activity", "date", "time"],
        *([case, "A", day, clock] for case, clock in enumerate(clocks)),
    ]
    data = workbook(rows, date_1904=date_1904)
    assert read_table(file(data)).frame["time"].to_list() == ["09:00:00", "00:00:00", "18:00:00", "24:00:00"]
    assert [line.split("|")[2] for line in events(data)] == [
        f"2023-05-{moment}:00:00Z" for moment in ("17T09", "17T00", "17T18", "18T00")
    ]


@pytest.mark.parametrize("first_column", [0, 27])
def test_a_cells_format_tells_a_date_from_midnight(file, first_column):
    midnight, timed = datetime(2023, 5, 17), "dd/mm/yyyy hh:mm"
    forms = [timed, 14, 'd" of the month "mmm yy', "[$-40C]d mmmm yyyy", 22]
    rows = [["time", "day"], [(datetime(2023, 5, 17, 9), "dd/mm/yy"), (midnight, timed)]]
    rows += [[(midnight, form), (midnight, timed)] for form in forms]
    frame = read_table(file(workbook([], rows, first_column=first_column))).frame
    assert frame["time"].str.slice(10).to_list() == [" 09:00:00", " 00:00:00", "", "", "", " 00:00:00"]
    assert set(frame["day"]) == {"2023-05-17"}


def as_excel(numbers, texts):
    cells = [*((number, "#,##0.00") for number in numbers), *texts]
    return workbook(
        [["case", "activity", "time", "result"], *([n, "A", "2023-05-17", c] for n, c in enumerate(cells))]
    )


def as_xes(numbers, texts):
    cells = [
        *(("float", number) for number in numbers),
        *(("string", text.replace("<", "&lt;")) for text in texts),
    ]
    common = '<string key="concept:name" value="A"/><date key="time:timestamp" value="2023-05-17"/>'
    traces = (
        f'<trace><event>{common}<{kind} key="result" value="{cell}"/></event></trace>' for kind, cell in cells
    )
    return f"<log>{''.join(traces)}</log>"


def as_parquet(numbers, texts):
    columns = {"result": [*numbers, *[None] * len(texts)], "remark": [*[None] * len(numbers), *texts]}
    frame = pl.DataFrame(columns, {"result": pl.Float64, "remark": pl.String}).with_row_index("case")
    frame.with_columns(activity=pl.lit("A"), time=date(2023, 5, 17)).write_parquet(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize("saved", [as_excel, as_xes, as_parquet])
def test_a_typed_number_is_never_respelled(events, saved):
    def results(numbers, texts, **options):
        columns = ("result", "remark") if saved is as_parquet else ("result",)
        return [line.split("|")[-1] for line in events(saved(numbers, texts), result=columns, **options)]

    assert results([1.025, 2.5], ["<0,5", "1.250", "1,125"]) == ["1.025", "2.5", "<0.5", "1250", "1.125"]
    assert results([1.025], [], decimal_mark="comma") == ["1.025"]


def test_every_sheet_with_rows_can_be_read(file):
    source = open_single_file(file(workbook([["a"], [1]], [], [["b"], [2], [3]])))
    assert [(table.sheet, table.frame.height) for table in parse_sheets(source, TableOptions())] == [
        ("Sheet1", 1),
        ("Sheet3", 2),
    ]


def test_part_of_a_parquet_file_can_be_read(file):
    source = open_single_file(file(as_parquet([1.5, 2.5, 3.5], [])))
    table = parse_table(source, TableOptions(), silent, names=(), only=["Result"], maximum_rows=2)
    assert table.frame.to_dict(as_series=False) == {"result": ["1.5", "2.5"]}


@pytest.mark.parametrize("number", ["0.0000000000015", "-0.123456789012", "0.0000010004"])
def test_a_typed_number_keeps_its_digits(file, number):
    cells = [float(number), 0.1 + 0.2, 0, 12, "0.10", "007", True, (date(2023, 5, 17), "dd/mm/yyyy")]
    frame = read_table(file(workbook([["value"], *([cell] for cell in cells)]))).frame
    assert frame["value"].to_list() == [number, "0.3", "0", "12", "0.10", "007", "true", "2023-05-17"]
