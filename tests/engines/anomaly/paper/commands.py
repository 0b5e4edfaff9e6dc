"""Runs a command on a log, as a user would."""

import sys

import polars as pl

from careweb.cli import main


def saved(log, path):
    columns = {
        "case": [log.case_ids[case] for case in log.case_of_event],
        "activity": [log.activity[event] for event in range(log.event_count)],
        "start": log.start.astype("datetime64[us]"),
    }
    pl.DataFrame(columns).write_csv(path)
    return path


def careweb(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["careweb", *map(str, arguments)])
    main()
