"""What database clients and spreadsheets print around a table."""

import pytest

from mining.engines.logs.readers.input_files import open_single_file
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.refusals import BadRows
from mining.engines.logs.readers.tables import parse_table, read_table
from mining.engines.progress import silent

HEADER = "case,activity,time,cost\n"
FIRST, SECOND = "A,Triage,2023-05-17 08:00,10\n", "B,Chest scan,2023-05-17 09:30,2.5\n"
TABLE = HEADER + FIRST + SECOND
EVENTS = ["A|Triage|2023-05-17T08:00:00Z", "B|Chest scan|2023-05-17T09:30:00Z"]
RULE = "----,--------,----,-\n"

PRINTED = {
    "sqlcmd": HEADER + RULE + FIRST + SECOND + "\n(2 rows affected)\n",
    "pages": HEADER + RULE + FIRST + "Page 1 of 2\n\n" + HEADER + RULE + SECOND + "\n2 rows selected.\n",
    "psql": " case | activity   | time\n------+------------+-----\n A    | Triage     | 2023-05-17 08:00\n"
    " B    | Chest scan | 2023-05-17 09:30\n(2 rows)\n\nTime: 1.204 ms\n",
    "mysql": "+--+--+--+\n| case | activity | time |\n+--+--+--+\n| A | Triage | 2023-05-17 08:00 |\n"
    "| B | Chest scan | 2023-05-17 09:30 |\n+--+--+--+\n2 rows in set (0.00 sec)\n",
    "sqlplus": "SQL> select * from log;\n\nCASE ACTIVITY\t TIME\n---- ----------- ----------------\n"
    "A    Triage\t 2023-05-17 08:00\nB    Chest scan  2023-05-17 09:30\n\n2 rows selected.\n"
    "\nSQL> spool off\n",
    "subtotals": HEADER + FIRST + "A Total,,,10\n" + SECOND + "Total B,,,2.5\nGrand Total,,,12.5\n",
    "total on top": HEADER + "Total,,,12.5\n" + FIRST + SECOND,
}
FOOTERS = [
    "\n(2 row(s) affected)\n\nCompletion time: 2023-06-01T10:00:00.1+02:00",
    "(2 lignes affectées)",
    "(2 Zeilen betroffen)",
    "(2 filas)",
    "(2 行)",
    "1,234 rows selected.",
    "2 record(s) selected.",
    "2 Zeilen ausgewählt.",
    "Total,,,12.5",
    "TOTAL:,2,,€12.50",
    ",,Summe,12.5",
    'Total général,,,"12,50 €"',
    "Eindtotaal,,,12.5\nGemiddelde,,,6.25",
    "Total patients: 2",
    "Number of records: 2",
    "Total (2 patients),,,12.5",
    "All,,,12.5",
    "Total,NULL,NULL,12.5",
    "NULL,NULL,NULL,12.5",
    ",,,12.5",
    "Printed on 1 June 2023, by the ward clerk",
    "*** End of report ***",
    "\nFigures are provisional until audited",
]


@pytest.mark.parametrize("text", [*PRINTED.values(), *(TABLE + footer for footer in FOOTERS)])
def test_rules_counts_and_totals_are_passed_over_with_a_note(read, events, text):
    assert events(text) == EVENTS
    assert any("rules, row counts, totals or footers: row" in note for note in read(text).notes)


def test_the_note_names_the_rows_however_long_the_table(file):
    table = read_table(file(HEADER + RULE + FIRST * 1500 + "A Total,,,15000\n" + RULE + SECOND * 100))
    assert table.frame.height == 1600
    assert table.notes == ["Passed over rules, row counts, totals or footers: rows 2, 1503, 1504."]


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "Total,Triage,2023-05-18 08:00,12.5",
        TABLE + "C,Total,2023-05-18 08:00,12.5",
        "test,low,high\nSodium,135,145\nTotal protein,,83",
        "test,value\nSodium,140\nUrea,5\nTotal,7",
        "test,day,value\nCount,1,4\nUrea,1,5\nUrea,2,5\nCount,,4",
        "case\nA\nB\nTotal",
        "patient,arrived,left\nAnn Lee,2023-05-17,2023-05-18\nBo Ek,2023-05-17,2023-05-19\nSum Wong,,",
        "code,label\n1,One\n2,Two\n3,",
        "code,label\nA,One\nB,Two\n-,-",
        "drug,label\nA,One\n\nSource water,",
    ],
)
def test_a_row_of_data_is_never_taken_for_a_total(file, text):
    assert read_table(file(text)).frame.height == len([line for line in text.splitlines() if line]) - 1


@pytest.mark.parametrize(
    "row", ["C,,,12.5", "Total,,2023-05-18,1", "Total hip replacement,,,12.5", ",,,7", "C"]
)
def test_a_broken_last_row_is_still_refused(read, row):
    with pytest.raises(BadRows, match="Row 4"):
        read(TABLE + row)


def test_a_total_that_fills_every_column_must_be_their_sum(file):
    assert read_table(file("drug,packs\nA,2\nB,3\nTotal,5\n")).frame["drug"].to_list() == ["A", "B"]


def test_tabs_need_no_quotes_but_may_have_them(file):
    unquoted = read_table(file('id\tname\n1\t"Fast pulse\n2\tGout\n3\tTube 12"\n4\t"a ""b"""\n'))
    assert unquoted.frame["name"].to_list() == ['"Fast pulse', "Gout", 'Tube 12"', 'a "b"']
    assert read_table(file('id\tname\n1\t"two\nlines"\n2\t"a\tb"\n3\t"c\n\nd"\n')).frame.height == 3


def test_the_apostrophe_that_keeps_a_formula_from_running_is_dropped(file):
    table = read_table(file("id,'=x\na,'++\nb,'-ve\nc,''=1\nd,'tis\ne,5'-end\n"))
    assert table.frame["=x"].to_list() == ["++", "-ve", "'=1", "'tis", "5'-end"]


def test_reading_some_columns_finds_the_same_rows(file):
    text = "Ward 2\n" + TABLE + "C,Scan, head,2023-05-18,1\nTotal,,,13.5\n"
    table = parse_table(open_single_file(file(text)), TableOptions(), silent, names=(), only=["Time", "case"])
    assert table.columns == ["case", "time"]
    assert (table.rows.to_list(), table.overlong.to_list()) == ([3, 4, 5], [False, False, True])
