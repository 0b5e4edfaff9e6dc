"""Loads every sheet of a workbook, under a limit of memory. Run as a script, in a process of its own."""

import resource
import sys
from contextlib import suppress

import fastexcel

if __name__ == "__main__":
    data, most = sys.stdin.buffer.read(), int(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit holds already.
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    reader = fastexcel.read_excel(data)
    for sheet in reader.sheet_names:
        reader.load_sheet(sheet, header_row=None, dtypes="string")
