import numpy as np
import pytest

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.quality import Flaw, check_quality, last_activities
from mining.engines.logs.spellings import near_duplicates
from mining.engines.logs.summary import distinct_activities
from mining.engines.time_units import DAY, HOUR, MINUTE

TODAY = 20_000 * DAY


def stay(number, scan=20 * MINUTE, leave=DAY):
    at = TODAY + number * DAY
    return [Event("Triage", at), Event("Scan", at + HOUR, at + HOUR + scan), Event("Leave", at + leave)]


def flaws_of(cases):
    log = EventLog.of(cases)
    quality = check_quality(log, distinct_activities(log), last_activities(log), {})
    return {name: Flaw(int(bits)) for name, bits in zip(cases, quality.flaws, strict=True) if bits}


def test_each_check_finds_its_case_and_no_other():
    usual = {str(number): stay(number, (15 + number) * MINUTE, DAY + number * HOUR) for number in range(30)}
    year_1900 = int(np.datetime64("1900-01-01", "us").astype(np.int64))
    odd = {
        "doubled": [*stay(1), stay(1)[0]],
        "typo": [Event("Trage", TODAY), *stay(0)[1:]],
        "placeholder": [Event("Triage", year_1900 - HOUR), *stay(0)[1:]],
        "ties": [*stay(0), *(Event(name, TODAY) for name in "WXYZ")],
        "unfinished": stay(0)[:2],
        "long scan": stay(0, scan=20 * HOUR),
        "long stay": stay(0, leave=60 * DAY),
    }
    assert flaws_of(usual) == {}
    assert flaws_of(usual | odd) == {
        "doubled": Flaw.DUPLICATES,
        "typo": Flaw.SPELLINGS,
        "placeholder": Flaw.PLACEHOLDERS | Flaw.DURATIONS,
        "ties": Flaw.TIES,
        "unfinished": Flaw.UNFINISHED,
        "long scan": Flaw.DURATIONS,
        "long stay": Flaw.DURATIONS,
    }


def test_a_log_that_counts_days_from_zero_has_no_placeholder():
    assert flaws_of({str(number): [Event("A", 0), Event("B", 3 * DAY)] for number in range(3)}) == {}


def test_slips_point_at_the_commoner_name():
    counts = {
        "Triage": 30,
        "Trage": 1,
        "trage": 1,
        "Traige": 2,
        "X ray": 5,
        "x-ray ": 5,
        "Écho": 2,
        "Echo": 1,
    }
    slips = dict.fromkeys(["Trage", "trage", "Traige"], "Triage")
    assert near_duplicates(counts) == slips | {"x-ray ": "X ray", "Echo": "Écho"}


@pytest.mark.parametrize(
    "names",
    [("Release A", "Release B"), ("Admission IC", "Admission NC"), ("CD4+", "CD4-"), ("1.5 mg", "15 mg"),
     ("Hypertension", "Hypotension"), ("Code 1234", "Code 1235")],
)  # fmt: skip
def test_names_that_mean_different_things_stay_apart(names):
    assert near_duplicates(dict(zip(names, [100, 1], strict=True))) == {}
