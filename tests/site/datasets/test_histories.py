"""Versions share their traces, and each still is what one import of its events would be."""

import random
from dataclasses import replace
from importlib import import_module

import pytest
from django.db import connection

from mining.cases.services import deriving
from mining.datasets.services import restoring
from mining.datasets.services.logs import archive, columns, storage, versions
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.time_units import HOUR
from mining.models.datasets import Column, History, Trace, Version, Vocabulary
from tests.site.database import undone
from tests.site.full_hospital import tables_with
from tests.site.ward import client_of, run_jobs

START = 1_700_000_000 * 10**6
COHORT = {"criteria": [{"kind": "event", "activities": ["Step 1"]}], "ignored": ["Step 2"]}


def log_of(cases):
    """From each name to the case's team, and its events with their wards."""
    log = EventLog.of({name: events for name, (_, events) in cases.items()})
    wards = [events[it] for case, (_, events) in enumerate(cases.values()) for it in log.events(case)]
    teams = TextColumn.of([team for team, _ in cases.values()])
    of_events = {"ward": TextColumn.of(wards)} if any(wards) else {}
    return replace(log, case_attributes={"team": teams}, event_attributes=of_events)


def plain(version):
    """The reverse of `log_of`, a trace at a time."""
    cases, vocabulary = {}, version.vocabulary
    for trace in version.traces.select_related("case"):
        wards = storage.event_attributes_of(trace, vocabulary).get("ward", [""] * trace.event_count)
        events = dict(zip(storage.events_of(trace, vocabulary), wards, strict=True))
        cases[trace.case.identifier] = trace.attributes["team"], events
    return cases


def figures(version):
    """All that pages are made from."""
    version, cases = Version.objects.get(pk=version.pk), columns.VersionCases(version)
    names, events = version.vocabulary, cases.events(())
    teams, wards, results = cases.attribute("team"), events.attribute("ward"), events.column("result")
    return [
        (version.case_count, version.event_count, version.content_hash, version.summary),
        (names.activities, names.results, names.resources, names.free_text),
        [it.tolist() for it in (cases.stays, cases.starts, cases.flaws, events.case, events.start)],
        [[it[place] for place in range(len(it.codes))] for it in (teams, wards, results)],
    ]


def random_file(draw, known, day):
    """Has new cases and old, whose events may come before those in the log. Each has a text of its own."""
    cases = {}
    for name in {
        *draw.sample(sorted(known), min(len(known), 3)),
        *(f"Patient-{day}-{it}." for it in range(3)),
    }:
        events = {}
        for minute in draw.sample(range(50), draw.randint(1, 4)):
            start = START + (day if draw.random() < 0.8 else day - 30) * 24 * HOUR + minute * HOUR // 60
            activity = draw.choice(["Step 1", "Step 2", f"Step {day}", f"Step of {name}"])
            event = Event(activity, start, draw.choice([None, start + HOUR]), draw.choice(["", "4", name]))
            events[event] = draw.choice(["", "North", f"Ward of {name}"]) if day > 2 else ""
        cases[name] = draw.choice(["Red", f"Team of {name}"]), events
    return cases


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_leaves_each_version_as_one_import_would(ward, tmp_path, seed):
    draw = random.Random(seed)
    (file := tmp_path / "day.csv").write_text("case,activity,time\n1,A,2024-01-01 10:00\n")
    read = read_log(file, ReadOptions())
    expected = {1: random_file(draw, {}, 0)}
    log, erased = ward.add_log(log_of(expected[1])), []
    for day in range(1, 13):
        log.refresh_from_db()
        now = expected[log.version.number]
        change = draw.choice(["append"] * 4 + ["replace", "revert", "erase"])
        if change == "revert":
            restoring.restore_version(
                actor=ward.admin, version=log.versions.get(number=draw.choice([*expected]))
            )
        elif change == "erase":
            erased.append(draw.choice(sorted(now)))
            ward.erase(erased[-1])
            left = (
                {name: it for name, it in each.items() if name != erased[-1]} for each in expected.values()
            )
            expected = {number: cases for number, cases in zip(expected, left, strict=True) if cases}
        else:
            cases = random_file(draw, now, day)
            if change == "replace":
                cases |= dict(draw.sample(sorted(now.items()), len(now) // 2))
            made = versions.append_upload(
                log, replace(read, log=log_of(cases)), "day.csv", replaces=change == "replace"
            )
            joined = {name: (team, now.get(name, ("", {}))[1] | own) for name, (team, own) in cases.items()}
            expected[made.number] = cases if change == "replace" else now | joined

    connection.check_constraints()
    assert not erased or not tables_with(*erased)
    assert {it.number: plain(archive.described(it)) for it in log.versions.all()} == expected
    for version in log.versions.all():
        assert version.event_count == sum(len(events) for _, events in expected[version.number].values())
        with undone():
            restoring.restore_version(actor=ward.admin, version=version)
            assert figures(version) == figures(ward.add_log(log_of(expected[version.number])).version)


def growing(days, cases=12):
    """Each case gains an event a day for three days, and a new one begins each day."""
    return log_of(
        {
            f"P{case}": (
                "Red",
                {
                    Event(f"Step {it}", START + (case + it) * 24 * HOUR): "North"
                    for it in range(min(3, cases + days - case))
                },
            )
            for case in range(cases + days)
        }
    )


def test_a_day_stores_only_its_events_and_idle_versions_store_nothing(ward):
    log = ward.add_log(growing(0))
    for day in range(1, 6):
        storage.store_log(log, growing(day), {})
    assert Trace.objects.count() == 12 + 5 * 3
    stored = Trace.objects.values_list("events", "details")
    assert sum(len(events) for events, _ in stored) == 28 * log.version.event_count
    assert sum(len(details) for _, details in stored) == len("North\0") * log.version.event_count
    assert sorted(Vocabulary.objects.values_list("version__number", flat=True)) == [5, 6]
    assert set(Column.objects.values_list("vocabulary", flat=True)) == {log.version.pk}
    assert log.versions.filter(summary={}).count() == 4


def test_cohorts_share_their_traces_and_old_runs_keep_their_data(ward):
    log, runs, seen = ward.add_log(growing(0)), [], []
    for day in range(1, 6):
        storage.store_log(log, growing(day), {})
        runs.append(run := ward.start("pathway", log))
        run.cohort = {"id": 0, "name": "Some", "definition": COHORT}
        run.save()
        deriving.derive_version(run)
        seen.append((plain(run.version), figures(run.version)))
    assert History.objects.get(pk=run.version.history_id).traces.count() == 12 + 4
    assert not Column.objects.filter(vocabulary=runs[0].version_id)
    assert [(plain(it.version), figures(it.version)) for it in runs] == seen

    for run in runs[1:]:
        run.study.delete()
    deriving.drop_unused(log)
    assert (runs[0].version.history.traces.count(), plain(runs[0].version)) == (12, seen[0][0])
    ward.erase("P3")
    run_jobs()
    assert plain(Version.objects.get(pk=runs[0].version_id)).keys() == seen[0][0].keys() - {"P3"}


def test_a_case_that_only_an_archived_version_has_keeps_its_page(ward):
    log = ward.add_log(growing(0))
    for _ in range(2):
        storage.store_log(log, growing(0, cases=2), {})
    address = ward.url("case:page", log.pk, ward.hospital.pseudonym("P7"))
    page = client_of(ward.researcher).get(address)
    assert "as it was in version 1" in page.text and len(page.context["events"]) == 3


def test_the_migration_puts_event_attributes_in_the_order_of_the_history():
    reordered = import_module("mining.migrations.0030_share_traces").reordered
    assert reordered(b"a\0b\0c\0d\0", [2, 0]) == b"b\0\0a\0d\0\0c\0"
