import random
from dataclasses import replace

import pytest

from mining.engines.logs.activities import proposal
from mining.engines.logs.activities.grouping import events_named, grouped, with_stays
from mining.engines.logs.activities.placing import with_new_placed
from mining.engines.logs.activities.proposal import propose
from mining.engines.logs.activities.settings import ActivitySettings, ReferenceRange
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision, TextColumn
from mining.engines.logs.summary import stays, summarise
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters
from mining.engines.pathways.discovery.simplification import at_detail
from mining.engines.synthetic.heart_failure import heart_failure_log
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY, HOUR, MINUTE
from tests.engines.wards import (
    DEPARTMENTS,
    ORIGIN,
    PANEL,
    Row,
    billed_rows,
    emergency_rows,
    log_of,
    stays_until,
)


def patients_by_step(log, settings):
    return {name: cases for name, cases, _ in summarise(grouped(log, settings)).activities}


def timed(*steps, cases=100):
    """Each step is an activity, the time since the step before, and which cases have it."""
    rows = []
    for number in range(cases):
        now = ORIGIN + number * (DAY + MINUTE)
        for activity, wait, has in steps:
            if has(number):
                rows.append(Row(f"C{number}", activity, now := now + wait))
    return rows


def everyone(_):
    return True


def test_a_panel_becomes_one_step_with_the_result_that_decides():
    log = log_of(emergency_rows())
    (bundle,) = (settings := propose(log)).groups
    assert (sorted(bundle.activities), bundle.repeats) == (sorted(PANEL), "instant")
    assert (bundle.name, bundle.result_from) == ("Lactate and 4 more", ("Lactate",))
    assert settings.outcomes == {"ICU": "intensive_care", "Death": "death", "Back in emergency": "return"}
    assert set(settings.reasons) == {"bundles", "stay_ends", "outcomes"}


def test_results_that_come_over_some_minutes_are_one_panel():
    chance = random.Random(1)
    rows = [
        it._replace(start=it.start + chance.randrange(9) * MINUTE * bool(it.result))
        for it in emergency_rows()
    ]
    log = log_of(rows)
    (bundle,) = (settings := propose(log)).groups
    assert sorted(bundle.activities) == sorted(PANEL)
    assert grouped(log, settings).event_count == len(rows) - 200 * (len(PANEL) - 1)


@pytest.mark.parametrize("names", [{}, {"home": "Step 8", "back": "Step 9"}], ids=["named", "unnamed"])
def test_a_stay_ends_at_discharge_or_death_and_not_at_a_return(names):
    rows, ends = emergency_rows(**names), {names.get("home", "Discharge"), "Death"}
    log = log_of(rows)
    settings = propose(log)
    assert set(settings.stay_ends) == ends
    assert dict(zip(log.case_ids, stays(with_stays(log, settings)), strict=True)) == stays_until(rows, ends)


@pytest.mark.parametrize(
    "steps",
    [
        [("Surgery", HOUR, everyone), ("Step 9", 9 * DAY, everyone)],
        [("Discharge from ED", HOUR, everyone), ("Ward", HOUR, everyone), ("Discharge", DAY, everyone)],
        [("ICU discharge", HOUR, everyone), ("Ward", HOUR, everyone)],
        [("Seen", HOUR, everyone), ("Admitted", 4 * HOUR, lambda number: number % 3 == 0)],
        [("Discharge planning", HOUR, everyone), ("Goes", DAY, everyone)],
    ],
    ids=["a long last step", "leaving a unit", "leaving intensive care", "a minority stay on", "planning"],
)
def test_a_stay_is_not_cut_short(steps):
    log = log_of(timed(*((name, HOUR, everyone) for name in "ABCD"), *steps))
    assert stays(with_stays(log, propose(log))).tolist() == stays(log).tolist()


def test_a_late_drug_is_no_return_and_a_certificate_is_no_death():
    rows = emergency_rows()
    extra = [it._replace(activity="Death certificate") for it in rows if it.activity == "Death"]
    extra.append(Row("E1", "Aspirin", ORIGIN + 9 * DAY))
    assert set(propose(log_of(rows + extra)).outcomes) == {"ICU", "Death", "Back in emergency"}


@pytest.mark.parametrize("kind", ["Item", "Drug"])
def test_what_is_started_together_is_one_step_apart_from_the_common_drugs(kind):
    chance, rows = random.Random(0), []
    for number in range(150):
        drugs = chance.sample([f"{kind}: {it}" for it in range(45)], 1 + number % 2, counts=[40] + [1] * 44)
        rows += [Row(str(number), it, ORIGIN + HOUR * (it != "Visit")) for it in ("Visit", *drugs)]
    log = log_of(rows)
    cases = [{it.case for it in rows if it.activity == "Drug: 0"}]
    cases.append({it.case for it in rows if it.activity not in ("Visit", "Drug: 0")})
    steps = {"Item": 150} if kind == "Item" else {"Drug: 0": len(cases[0]), "Drug: other": len(cases[1])}
    assert patients_by_step(log, propose(log)) == {"Visit": 150, **steps}


def ordered_rows(unit):
    """Each stay has many rare items, and some common ones. One of those comes all the time."""
    chance, rows = random.Random(0), []
    for number in range(60):
        names = [f"rare{it}" for it in chance.sample(range(900), 6)] + ["Saline", *["Insulin"] * 9]
        names += [["Heparin", "HEPARIN sodium", "Heparinoid"][number % 3] if number < 30 else "Heparin flush"]
        rows += [
            Row(str(number), it, ORIGIN + number * DAY, "500 mL" if it == "Saline" else f"5 {unit}", "T7")
            for it in names
        ]
    return rows


def test_doses_tell_a_table_of_drugs_whose_forms_are_joined_and_whose_fluids_are_no_steps():
    log = log_of(ordered_rows("mg"), "source table")
    assert patients_by_step(log, propose(log)) == {
        "Insulin": 60,
        "Heparin (grouped)": 20,
        "Heparinoid": 10,
        "T7: other": 60,
    }
    assert propose(log).maps_show_firsts
    assert events_named(log, propose(log), ["Heparin (grouped)"]).sum() == 20
    tests = log_of(ordered_rows("mg/L"), "source table")
    assert patients_by_step(tests, propose(tests)) == {"T7": 60}


def test_a_new_drug_joins_the_others_and_not_the_one_that_is_given_most():
    rows = ordered_rows("mg")
    log, later = (log_of(it, "source table") for it in (rows, [*rows, rows[0]._replace(activity="New")]))
    assert "New" in with_new_placed(propose(log), later, log.activity.names).group("T7: other").activities


def test_many_wards_become_intensive_care_and_the_others():
    rows = []
    for it in range(90):
        units = [["MICU", "Surgical intensive care"][it % 2]] * (it % 3 == 0) + [f"Ward {it % 45}"]
        rows += [
            Row(str(it), name, ORIGIN + at * DAY)
            for at, name in enumerate(["In", *(f"Bed: {u}" for u in units)])
        ]
    settings = propose(log := log_of(rows))
    assert patients_by_step(log, settings) == {"In": 90, "Bed: other": 90, "Bed: intensive care": 30}
    assert settings.outcomes == {"Bed: intensive care": "intensive_care"}


def test_clear_activities_are_not_grouped_apart_from_a_panel():
    assert not propose(heart_failure_log(300)).has_grouping
    (panel,) = propose(surgical_log(300, 1)).groups
    assert sorted(panel.activities) == ["CRP", "Haemoglobin", "White cell count"]


def test_a_log_that_needs_nothing_is_left_alone():
    same_day = timed(*((name, 0, everyone) for name in ("Arrival", "Triage", "Seen", "X-ray", "Departure")))
    assert propose(log_of(same_day, dates=True)) == ActivitySettings()
    assert propose(log_of(same_day)) == ActivitySettings()
    assert not propose(log_of(emergency_rows(panel=["CRP", "Lactate"]))).groups


@pytest.mark.parametrize("column", ["resource", "c7"])
def test_a_bill_is_grouped_by_the_column_that_names_its_departments(column):
    rows = billed_rows()
    log, chance = log_of(rows, column, dates=True), random.Random(0)
    values = log.resource if column == "resource" else log.event_attributes[column]
    others = {
        "department code": values.renamed([f"D{number}" for number in range(len(values.names))]),
        "specialty": TextColumn.of([chance.choice(["Early", "Late", "Night", "Weekend"]) for _ in rows]),
        "item name": log.activity,
    }
    log = replace(log, event_attributes=others | log.event_attributes)
    settings = propose(log)
    assert (settings.column, settings.maps_show_firsts) == (column, True)
    assert patients_by_step(log, settings) == {
        name: len({row.case for row in rows if row.column == name}) for name in DEPARTMENTS
    }
    assert (settings.group("Ward").repeats, settings.group("Laboratory").repeats) == ("days", "day")
    assert "Theatre" in settings.key_steps
    assert not {"Laboratory", "Clinic"} & set(settings.key_steps)


def test_a_hidden_column_gives_the_same_groups_under_other_names():
    log = log_of(billed_rows(), "department", dates=True)
    settings = propose(log, hidden=["department"])
    assert not any(name in settings.as_text() for name in DEPARTMENTS)
    assert sorted(patients_by_step(log, settings).values()) == sorted(
        patients_by_step(log, propose(log)).values()
    )


@pytest.mark.parametrize("prefix", ["", "Tests: "])
def test_hundreds_of_tests_become_one_step_between_admission_and_discharge(prefix):
    chance, rows = random.Random(0), []
    for number in range(60):
        case, now = f"C{number}", ORIGIN + number * (DAY + MINUTE)
        rows += [Row(case, "Admitted", now, "", "Stays"), Row(case, "Discharged", now + 4 * DAY, "", "Stays")]
        for day in range(1, 4):
            tests = chance.sample(range(200), 5)
            rows += [Row(case, f"{prefix}test {it}", now + day * DAY, "", "Tests") for it in tests]
    log = log_of(rows, "" if prefix else "source table")
    steps = grouped(log, propose(log, hidden=list(log.event_attributes)))
    assert {tuple(it.activity for it in steps.events(case)) for case in range(60)} == {
        ("Admitted", "Tests", "Discharged")
    }


def test_a_simplified_map_keeps_an_uncommon_key_step():
    log = log_of(timed(("A", HOUR, everyone), ("Biopsy", HOUR, lambda it: it < 3), ("B", HOUR, everyone)))
    plain, keeping = (Miner(log, PathwayParameters(), key_steps) for key_steps in ((), ["Biopsy"]))
    views = at_detail(plain, 2), at_detail(keeping, 1), at_detail(keeping, 2)
    assert ["Biopsy" in it.activities for it in views] == [False, False, True]
    assert align(views[2], log).fits[:3].all()


def test_a_monitors_readings_collapse():
    log = log_of(timed(("In", HOUR, everyone), *[("Pulse", HOUR, everyone)] * 30, ("Out", HOUR, everyone)))
    assert [it.activity for it in grouped(log, propose(log)).events(0)] == ["In", "Pulse", "Out"]


def test_a_large_log_is_sampled_and_its_rare_activities_are_still_placed(monkeypatch):
    monkeypatch.setattr(proposal, "MAX_SAMPLED_EVENTS", 4_000)
    rows = billed_rows() + [
        Row(f"B{it}", f"rare {it}", ORIGIN + 900 * DAY, "", "Imaging") for it in range(30)
    ]
    log = log_of(rows, "department", dates=True)
    assert len(patients_by_step(log, propose(log, hidden=["department"]))) == len(DEPARTMENTS)


def test_ranges_come_only_from_the_files_own_columns():
    log = log_of(emergency_rows())
    assert not propose(log).ranges

    def column(lactate, sodium):
        texts = {"Lactate": lactate, "Sodium": sodium}
        own = [texts.get(log.activity[event], ("", "")) for event in range(log.event_count)]
        return TextColumn.of([pair[case % 2] for pair, case in zip(own, log.case_of_event, strict=True)])

    widest = {"Lactate": ReferenceRange(high=2.2), "Sodium": ReferenceRange(low=30, high=145)}
    pair = {"ref_low": column(("", ""), ("35", "30")), "ref_high": column(("2", "2.2"), ("145", "140"))}
    single = {"Normal range": column(("<2", "< 2,2"), ("35-145 mmol/L", "30 – 140"))}
    assert propose(replace(log, event_attributes=pair)).ranges == widest
    assert propose(replace(log, event_attributes=single)).ranges == widest
    doses = {"dose_min": pair["ref_low"], "dose_max": pair["ref_high"]}
    assert not propose(replace(log, event_attributes=doses)).ranges


def test_a_patient_who_dies_is_not_also_discharged():
    log = log_of(
        timed(
            ("Admitted", HOUR, everyone),
            ("Death", DAY, lambda case: case < 20),
            ("Discharged", 0, lambda case: case < 20),
            ("Discharged", 2 * DAY, lambda case: case >= 20),
        )
    )
    settings = propose(log)
    assert patients_by_step(log, settings) == {"Admitted": 100, "Discharged": 80, "Death": 20}
    assert patients_by_step(log, settings.at("recorded"))["Discharged"] == 100


def test_a_date_from_another_table_does_not_lengthen_a_visit():
    question = "Were you discharged from the army?"
    cases = {
        f"V{case}": [
            Event("Encounter start", start := ORIGIN + case * DAY + 10 * HOUR),
            Event(question, start + 15 * MINUTE),
            Event("Encounter stop", start + 15 * MINUTE),
            Event("Asthma", start + (case % 3 - 1) * DAY, precision=Precision.DATE_START.value),
        ]
        for case in range(30)
    }
    log = place_dates(EventLog.of(cases))
    tables = log.activity.renamed(["Visits" if "Encounter" in it else "Notes" for it in log.activity.names])
    log = replace(log, event_attributes={"source table": tables})
    settings = propose(log)
    assert (settings.stay_starts, settings.stay_ends) == (("Encounter start",), ("Encounter stop",))
    by_day = settings.changed(repeats="days")
    assert set(stays(grouped(with_stays(log, by_day), by_day)).tolist()) == {15 * MINUTE}


def test_a_box_that_is_left_empty_on_an_audit_sheet_is_no_key_step():
    steps = [("Arrival", HOUR, everyone), ("Mobilised", DAY, lambda case: case % 4), ("Home", DAY, everyone)]
    assert propose(log_of(timed(*steps))).key_steps == ()


def test_a_course_of_treatment_is_a_key_step_though_it_recurs():
    courses = [(name, DAY, lambda case: case < 30) for name in ("Radiotherapy", "Weighed")] * 8
    log = log_of(timed(("Clinic", HOUR, everyone), *courses, ("Review", DAY, everyone)))
    assert propose(log).key_steps == ("Radiotherapy",)


def test_a_simplified_map_has_the_commonest_route():
    tests = [
        (name, DAY, lambda case, bit=bit: case >= 18 and case >> bit & 1) for bit, name in enumerate("ABCD")
    ]
    log = log_of(timed(("Clinic", HOUR, everyone), ("Laboratory", DAY, lambda case: case >= 18), *tests))
    pathway = at_detail(Miner(log, PathwayParameters()), 2)
    assert align(pathway, log.take([log.case_ids.index("C0")])).cost.tolist() == [0]
