import subprocess
import sys

import pytest

LOG = "Stay;Step;When;Na;K\n007;Blood;02/03/2023 10:00;140;\n007;Blood;03/03/2023 10:00;;4,1\n8;Exit;;;\n"


def careweb_read(*arguments, typed=None):
    command = [sys.executable, "-m", "careweb", "read", *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(LOG)
    return path


def test_events_go_to_output_and_notes_to_error():
    flags = ["--day-first", "--skip-bad-rows", "--timezone", "Europe/Paris", "--result", "Na,K"]
    done = careweb_read("/dev/stdin", *flags, typed=LOG)
    assert done.stdout.splitlines() == [
        "case,activity,start,end,result",
        "007,Blood,2023-03-02T09:00:00Z,,140",
        "007,Blood,2023-03-03T09:00:00Z,,4.1",
    ]
    assert "case “Stay”" in done.stderr
    assert "row 4: it has no time" in done.stderr


@pytest.mark.parametrize(
    ("flags", "mend"),
    [
        ([], "--day-first or --month-first"),
        (["--month-first"], "--skip-bad-rows"),
        (["--case", "patient"], "--case COLUMN"),
        (["--start", "Na"], "--time-unit"),
        (["--timezone", "Paris"], "--timezone: No time zone"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_flag(log, flags, mend):
    done = careweb_read(log, *flags)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert mend in done.stderr


def test_a_missing_file_is_named(tmp_path):
    assert "absent.csv cannot be read" in careweb_read(tmp_path / "absent.csv").stderr


def test_xes_is_written_by_its_ending(log, tmp_path):
    careweb_read(log, "--day-first", "--skip-bad-rows", "--out", tmp_path / "out.xes")
    assert (tmp_path / "out.xes").read_text().count("<event>") == 2


def test_the_output_may_not_replace_an_input(log):
    (link := log.with_name("link.csv")).symlink_to(log)
    assert "would overwrite" in careweb_read(log, "--day-first", "--skip-bad-rows", "--out", link).stderr
    assert log.read_text() == LOG
    assert "there is no folder" in careweb_read(log, "--out", log.with_name("missing") / "out.csv").stderr


def test_a_log_of_dates_alone_is_printed_with_midnights():
    done = careweb_read("/dev/stdin", typed="case,activity,start\n1,In,2023-03-02\n1,Out,2023-03-04\n")
    assert done.stdout.splitlines()[1:] == ["1,In,2023-03-02T00:00:00Z,,", "1,Out,2023-03-04T00:00:00Z,,"]
