"""A trial read of a workbook, run under a memory limit. It imports no polars, so that it starts quickly."""

from contextlib import suppress

import fastexcel


def load_sheet(reader: fastexcel.ExcelReader, name: str) -> fastexcel.ExcelSheet:
    """Load every cell of a sheet as text, from its first row."""
    return reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")


def load_every_sheet(data: bytes) -> None:
    reader = fastexcel.read_excel(data)
    for name in reader.sheet_names:
        with suppress(fastexcel.FastExcelError):  # A damaged sheet matters only if it is read.
            load_sheet(reader, name).__arrow_c_array__()
