"""Periods in a log of dates and times, whose zone is not the hospital's."""

import csv
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.periods import date_of
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.indicators.services import indicators
from mining.indicators.services.patients import Listing
from mining.models.indicators import SavedIndicator
from mining.pack.services.packs import pack_of
from tests.site.api.client import Api

ZONES = ["Pacific/Auckland", "Pacific/Honolulu"]
PAIR = {"after": {"activities": ["Triage"]}, "then": {"activities": ["Drug"]}}


def log_of(cases):
    def event(name, at):
        is_date = not isinstance(at, datetime)
        instant = datetime.combine(at, time(), UTC) if is_date else at
        return Event(name, int(instant.timestamp()) * 10**6, precision=Precision.DATE_START * is_date)

    return place_dates(EventLog.of({name: map(event, own, own.values()) for name, own in cases.items()}))


def around_the_end_of_a_quarter():
    random, cases = Random(1), {}
    for number in range(200):
        at, own = datetime(2021, 3, 29, tzinfo=UTC) + timedelta(hours=random.randrange(96)), {}
        for name in ("Arrival", "Triage", "Drug"):
            own[name] = at.date() if random.random() < 0.4 else at
            at += timedelta(hours=random.randrange(24, 48))
        cases[f"P{number}"] = own
    return cases


def local(at, zone):
    return at.astimezone(ZoneInfo(zone)) if isinstance(at, datetime) else at


@pytest.mark.parametrize("zone", ZONES)
def test_a_time_falls_on_the_hospitals_day_and_a_date_on_its_own(ward, zone):
    ward.hospital.timezone = zone
    ward.hospital.save()
    cases = around_the_end_of_a_quarter()
    log = ward.add_log(log_of(cases))
    for step, measure in (("Arrival", {"kind": "volume"}), ("Triage", {"kind": "time"} | PAIR)):
        definition = Indicator.checked({"measure": measure, "by": "day"})
        saved = indicators.save(
            actor=ward.admin, indicator=SavedIndicator(dataset=log), name=step, definition=definition
        )
        started = {name: local(own[step], zone).isoformat() for name, own in cases.items()}
        points = Api(ward.admin)("get", "indicator", saved.pk)["points"]
        assert {it["period"]: it["denominator"] for it in points} == Counter(
            it[:10] for it in started.values()
        )
        rows = csv.DictReader(Listing(ward.admin, saved).as_csv().decode("utf-8-sig").splitlines())
        assert {it["case"]: it["clock_started"] for it in rows} == started
    months = Counter(f"{local(own['Arrival'], zone):%Y-%m}" for own in cases.values())
    assert dict(log.version.summary["months"]) == months
    for quarter, month in (("2021-Q1", "2021-03"), ("2021-Q2", "2021-04")):
        assert pack_of(ward.admin, log, quarter).arrived.sum() == months[month]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("hour", [1, 23])
@pytest.mark.parametrize("ends_on_a_date", [False, True])
def test_the_data_end_on_the_day_of_the_last_event(zone, hour, ends_on_a_date):
    last = date(2021, 4, 9) if ends_on_a_date else datetime(2021, 4, 9, hour, tzinfo=UTC)
    log = log_of(
        {"P": {"Arrival": datetime(2021, 4, 1, hour, tzinfo=UTC), "Triage": date(2021, 4, 5), "Drug": last}}
    )
    found = Indicator.checked({"measure": {"kind": "volume"}}).evaluate(LogCases(log, zone))
    assert date_of(found.last_day).day == local(last, zone).day
