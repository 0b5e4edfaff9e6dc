from dataclasses import replace
from random import Random

import numpy as np
import pytest

from benchmarks.shapes import RESUSCITATION, SHAPES, intensive_care
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.monitoring.execution import Execution
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.background import with_measurements
from mining.engines.pathways.conformance.block_usage import BlockUsage
from mining.engines.pathways.conformance.deviations import deviations
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.discovery import inference
from mining.engines.pathways.discovery.inference import Miner, PathwayParameters, infer
from mining.engines.pathways.discovery.simplification import Views
from mining.engines.pathways.document import from_json, to_json
from mining.engines.pathways.formats.export import exported
from mining.engines.pathways.formats.importing import imported
from mining.engines.pathways.model import Background
from mining.engines.synthetic.heart_failure import heart_failure_log
from mining.engines.time_units import DAY, HOUR
from tests.engines.pathways.reference import log_of, pathway_of

STEPS = {
    "overlapping": {"Admission", "Ward stay", "Cannula", "Cannula removed", "Discharge"},
    "dates_only": {"Admission", "Operation", "Wound review", "Discharge"},
    "intensive_care": {"Admission", "Arterial line", "Intubation", "Chest X-ray", "Extubation", "Discharge"},
    "many_activities": {"Registration", "Triage", "Admission", "Discharge", "Sent home"},
}
WARD = pathway_of(
    "start > in; in > line; line > pulse; pulse > out; out > end",
    background=(Background(("drip", "check"), ("line",), ("out",)), Background(("pulse",))),
)
STAYS = {
    "in line drip@1-9 drip@2-7 check+pulse pulse pulse check+out": [],
    "in drip line pulse drip out": ["Extra drip"],
    "in line pulse out check": ["Extra check"],
    "in line drip out": ["Skipped pulse"],
    "in drip pulse out": ["Skipped line"],
    "in line scan pulse out": ["Extra scan"],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_steps_of_each_shape_are_found_and_all_else_is_background_care(shape):
    log = SHAPES[shape](6000, **{"lengths": (700, 1500)} if shape == "intensive_care" else {})
    pathway = from_json(to_json(infer(log)))
    assert set(pathway.activities) == STEPS[shape]
    steps = sum(log.activity[event] in STEPS[shape] for event in range(log.event_count))
    coverage = Usage(align(pathway, log)).coverage
    assert coverage == (log.case_count, log.case_count, steps, steps, True, log.event_count - steps)
    assert BlockUsage(pathway, log, []).coverage == coverage


def test_a_log_with_no_order_has_no_steps_and_one_with_order_no_background_care():
    views = Views(Miner(SHAPES["many_activities"](2000, ordered=False), PathwayParameters()))
    assert [views.at(detail).steps for detail in views.offered] == [[]]
    assert not infer(heart_failure_log(100)).background


def test_a_wide_parallel_section_in_a_loop_is_no_background_care():
    random = Random(0)
    rounds = (
        [name for _ in range(random.randint(1, 3)) for name in random.sample("abcdefghijkl", 12)]
        for _ in range(60)
    )
    assert not infer(log_of(*map(" ".join, rounds))).background


def test_a_first_event_is_a_step_if_it_keeps_an_order_that_is_not_just_frequency():
    random, names = Random(0), [f"t{number}" for number in range(20)]
    cases = [random.choices(names, [10, *[2] * 19], k=60) for _ in range(100)]
    assert not infer(log_of(*map(" ".join, cases))).steps
    for case in cases:
        for name, places in (("early", range(25)), ("late", range(35, 60))):
            for place in random.sample(places, 3):
                case[place] = name
    assert {"early", "late"} <= set(infer(log_of(*map(" ".join, cases))).activities)


@pytest.mark.parametrize("length", [200, 2000])
def test_short_and_long_stays_follow_their_pathway_alike(length):
    log = intensive_care(25 * length, lengths=(length, length + 50))
    views = Views(Miner(log, PathwayParameters()))
    assert align(views.at(views.opening), log).fits.mean() >= 0.9


def test_one_grave_dose_in_a_long_stay_is_its_only_deviation():
    usual, log = (
        intensive_care(12_000, lengths=(700, 900)),
        intensive_care(12_000, lengths=(700, 900), resuscitated=2),
    )
    found = deviations(align(infer(usual), log))
    assert [[it.deviation[:2] for it in each] for each in found.values()] == [[("extra", RESUSCITATION)]] * 2


@pytest.mark.parametrize("stay", STAYS)
def test_a_study_and_a_monitor_hold_background_care_to_its_bounds(stay):
    log, execution = log_of(stay), Execution(Tracker(WARD))
    alignments = align(WARD, log)
    said = [" ".join(str(each).split()[:2]) for each in deviations(alignments).get(0, [])]
    for start in sorted(set(log.start.tolist())):
        execution.add([event for event in log.events(0) if event.start == start])
    assert said == [cause.title for cause in execution.deviations()] == STAYS[stay]
    assert alignments.cost[0] == len(said)


def test_a_date_is_within_a_bound_of_its_day():
    def stay(day):
        steps = [
            Event(name, DAY + hour * HOUR) for hour, name in enumerate(["in", "line", "pulse", "out"], 9)
        ]
        return [*steps, Event("drip", day * DAY, precision=Precision.DATE_START.value)]

    log = place_dates(EventLog.of({str(day): stay(day) for day in range(3)}))
    assert align(WARD, log).fits.tolist() == [False, True, False]


def test_a_drawn_pathway_passes_over_a_series_unless_it_says_how_that_repeats():
    log = log_of(*["in " + "pulse=80 fever=37 dose " * 25 + "out"] * 5)
    drawn = pathway_of("start > in; in > pulse; pulse > fever; fever > fever; fever > out; out > end")
    pathway, series = with_measurements(drawn, log)
    assert series == ["pulse"]
    assert align(pathway, log).cost.tolist() == [25] * 5


@pytest.mark.parametrize("extension", ["bpmn", "pnml"])
def test_background_care_outlasts_an_edit_of_its_export(extension):
    written = exported(WARD, extension)
    assert imported(written).pathway == WARD
    edited = imported(written.replace(b' of="', b' of="0')).pathway
    assert (edited.activities, edited.background_activities) == (WARD.activities, {"drip", "check", "pulse"})
    assert (edited.background == WARD.background) == (extension == "bpmn")  # A net has no bounds.


def jumble(seed):
    """Return a log with overlaps, ties and dates, each in a random share."""
    random = Random(seed)
    kinds, length = random.choice([1, 3, 8, 40]), random.choice([5, 12, 60])
    lasting, dated, grain = (
        random.choice([0, 0.3, 1]),
        random.choice([0, 0.3, 1]),
        random.choice([1, 6]) * HOUR,
    )

    def event():
        start = random.randrange(5 * DAY // grain) * grain
        end = start + random.randrange(DAY // grain) * grain if random.random() < lasting else None
        bits = Precision.DATE_START | (Precision.DATE_END if end is not None else 0)
        precision = int(bits) * (random.random() < dated)
        return Event(f"a{random.randrange(kinds)}", start, end, random.choice(["", "x"]), precision=precision)

    cases = {str(case): [event() for _ in range(length)] for case in range(random.choice([1, 4, 12]))}
    return place_dates(EventLog.of(cases))


@pytest.mark.parametrize("seed", range(30))
def test_every_case_fits_its_full_pathway_whatever_its_overlaps_ties_and_dates(seed):
    log = jumble(seed)
    assert align(from_json(to_json(infer(log))), log).fits.all()


def test_a_case_that_the_search_cannot_fit_frees_the_repeats_of_what_it_overlaps(monkeypatch):
    def giving_up(pathway, log, effort):
        return replace(align(pathway, log), cost=np.ones(log.case_count))

    log = log_of(*["in drip out"] * 20, "in drip@1-9 drip@2-9 drip@3-9 drip@4-9 drip@5-9 out@10-11")
    assert not infer(log).background
    monkeypatch.setattr(inference, "align", giving_up)
    pathway = infer(log)
    assert (pathway.activities, pathway.background) == (["drip", "in", "out"], (Background(("drip",)),))
    assert align(pathway, log).fits.all()
