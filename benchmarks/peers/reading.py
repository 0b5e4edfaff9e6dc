"""CPU seconds that pm4py takes to read a log: `reading.py FILE [TIME_FORMAT]`. Imports are not counted."""

import json
import os
import sys
import time

os.environ["PM4PY_SHOW_PROGRESS_BAR"] = "False"

import pandas
import pm4py

path, *time_format = sys.argv[1:]
before = time.process_time()
if path.endswith(".xes"):
    log = pm4py.read_xes(path)
else:
    table = pandas.read_csv(path)
    if time_format:  # Left to itself, pandas would read day-first dates wrongly.
        table["timestamp"] = pandas.to_datetime(table["timestamp"], format=time_format[0], utc=True)
    log = pm4py.format_dataframe(table, case_id="case", activity_key="activity", timestamp_key="timestamp")
print(json.dumps({"seconds": time.process_time() - before, "events": len(log)}))
