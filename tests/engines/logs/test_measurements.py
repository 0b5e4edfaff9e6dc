"""Results with a bound, a unit or a decimal comma are numbers, in every analysis."""

from dataclasses import replace
from math import inf, isnan
from random import Random

import clingo
import pytest

from careweb.errors import Refusal
from mining.engines.criteria.cases import LogCases
from mining.engines.criteria.cohorts import Condition
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.free_text import is_free_text
from mining.engines.logs.measurements import read_measurements
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.document import from_document, to_document
from mining.engines.pathways.editor.guard_text import read_guard
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.mining_input import FactOptions


@pytest.mark.parametrize(
    ("text", "low", "high", "unit"),
    [
        ("<5", 0, 5, ""),
        (">= 90 mL/min/{1.73_m2}", 90, inf, "mL/min/{1.73_m2}"),
        ("120mg/L", 120, 120, "mg/L"),
        ("−2,5 mmol/l", -2.5, -2.5, "mmol/l"),
        ("1.234,5", 1234.5, 1234.5, ""),
        ("1,234.5 U/L", 1234.5, 1234.5, "U/L"),
        ("120 mm[Hg]", 120, 120, "mm[Hg]"),
        ("7 10*3/uL", 7, 7, "10*3/uL"),
        ("37 Cel", 37, 37, "Cel"),
        ("2 [IU]/L", 2, 2, "[IU]/L"),
        ("1e-05 g/L", 1e-5, 1e-5, "g/L"),
        ("3 {score}", 3, 3, "{score}"),
        ("80 /min", 80, 80, "/min"),
        ("5 unit 8840", 5, 5, "unit 8840"),
        ("LESS THAN 0.01", 0, 0.01, ""),
        ("=>90", 90, inf, ""),
        ("12 mcg/dL", 12, 12, "mcg/dL"),
        ("0.5 ug/mL FEU", 0.5, 0.5, "ug/mL FEU"),
        ("5 g/100mL", 5, 5, "g/100mL"),
        ("120 UI/L (H)", 120, 120, "UI/L"),
        ("120 mg/L H", 120, 120, "mg/L"),
        ("5.6*", 5.6, 5.6, ""),
        ("1,234", 1.234, 1234, ""),
    ],
)
def test_a_measurement_is_an_interval_with_a_unit_and_no_free_text(text, low, high, unit):
    read = read_measurements([text])
    assert (read.low[0], read.high[0], read.units[0]) == (pytest.approx(low), pytest.approx(high), unit)
    assert not is_free_text(text, ())


@pytest.mark.parametrize(
    "text", ["120/80", "3-5", "1,2,3", "12 Smith", "code 10828004", "00012345", "1e999", "inf"]
)
def test_other_texts_are_no_numbers(text):
    assert isnan(read_measurements([text]).value[0])


def test_decimal_commas_are_numbers_in_attributes():
    weights = ["72,5", "80", "69,95", "70,125", "3,250", ""]
    log = EventLog.of({str(case): [Event("Visit", 0)] for case in range(6)})
    cases = LogCases(replace(log, case_attributes={"Weight": TextColumn.of(weights)}), "UTC")
    found = Condition(name="Weight", least=70).as_criterion().evaluate(cases)
    assert found.tolist() == [True, True, False, True, False, False]


@pytest.mark.parametrize(
    ("guard", "admitted", "refused"),
    [
        ("< 5", ["<5", "4 mg/L", "≤5"], ["5", ">5", "high"]),
        ("≥ 5", ["≤5", ">3", "<9"], ["<5", "4,9"]),
        ("≥ 8 and < 12 g/dL or clotted", ["9", "9 G/DL", "130 g/L", "clotted"], ["13 g/dl", "<8 g/dL", ""]),
    ],
)
def test_a_guard_refuses_only_what_certainly_lies_outside_it(guard, admitted, refused):
    read = read_guard(guard)
    assert str(read) == guard
    assert [result for result in admitted + refused if read.admits(result)] == admitted


def anaemia(spell):
    """Patients are transfused below 8 g/dL."""
    levels = [Random(case).uniform(5, 14) for case in range(300)]
    return EventLog.of(
        {
            str(case): [
                Event("Hb", 0, None, spell(case, level)),
                Event("Transfusion" if level < 8 else "Home", 1),
            ]
            for case, level in enumerate(levels)
        }
    )


@pytest.mark.parametrize(
    "spell",
    [
        lambda case, level: "<6" if level < 6 else ">12" if level > 12 else f"{level:.3f} g/dL",
        lambda case, level: f"{level:.3f} g/dL" if case % 3 else f"{level * 10:.2f} g/L",
    ],
    ids=["bounds", "two units"],
)
def test_a_cut_point_is_learned_in_one_unit(spell):
    log = anaemia(spell)
    pathway = from_document(to_document(infer(log)))
    guards = {str(source.guard) for each in pathway.transitions for source in each.sources if source.guard}
    assert guards == {"< 8 g/dL", "≥ 8 g/dL"} and align(pathway, log).fits.all()


def test_a_guard_with_no_unit_is_not_held_against_several():
    pathway = infer(anaemia(lambda case, level: f"{level:.3f}"))
    with pytest.raises(Refusal, match="several units"):
        align(pathway, anaemia(lambda case, level: f"{level:.1f} g/{'d' * (case % 2)}L"))


@pytest.mark.parametrize(
    ("name", "numbers"), [("result", ["4", "91", "12"]), ("milli_result", ["4999", "90001", "12400"])]
)
def test_rules_get_numbers_in_one_unit(name, numbers):
    results = ["<5 mg/L", ">90 mg/L", "12.4 mg/L", "3 mg/dL", "clotted"]
    log = EventLog.of({"a": [Event("CRP", at, None, result) for at, result in enumerate(results)]})
    facts = "".join(EventLogInput(log, LogQuery()).facts(f"{name}/4", FactOptions()))
    control = clingo.Control()
    control.add(facts)
    control.ground()
    given = sorted(atom.symbol for atom in control.symbolic_atoms.by_signature(name, 4))
    assert [str(it.arguments[3]) for it in given] == [*numbers, '"3 mg/dL"', '"clotted"']


def test_a_letter_is_a_flag_among_bare_numbers_and_a_unit_otherwise(read):
    results = {
        "CRP": ["4", "120 H", "130H"],
        "Fluid": ["2 L", "500 mL", "300"],
        "Oxygen": ["2 L", "4 L"],
        "Potassium": ["3.1 L", "5.9 H", "7 HH"],
    }
    rows = (f"A,{name},2024-03-15 09:0{at},{it}\n" for name in results for at, it in enumerate(results[name]))
    log = read("case,activity,time,result\n" + "".join(rows)).log
    found = {
        (event.activity, log.result_numbers[at], log.result_units[at])
        for at, event in enumerate(log.events(0))
    }
    assert found == {
        *(("CRP", number, "") for number in (4, 120, 130)),
        *[
            ("Fluid", 2, "L"),
            ("Fluid", 500, "mL"),
            ("Fluid", 300, ""),
            ("Oxygen", 2, "L"),
            ("Oxygen", 4, "L"),
        ],
        *(("Potassium", number, "") for number in (3.1, 5.9, 7)),
    }
