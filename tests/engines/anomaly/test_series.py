"""Frequent measurements are judged as series. Every figure in a reason is recounted from the events."""

import json
import random
import re
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.shapes import RESUSCITATION, intensive_care
from mining.engines.anomaly.context import scoring as context
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.detection import detect, fit_default
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.anomaly.priority import scoring as priority
from mining.engines.anomaly.priority.model import NO_STAKES, Stakes
from mining.engines.anomaly.priority.model import Model as PriorityModel
from mining.engines.anomaly.reasons import key_of
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.progress import silent
from mining.engines.time_units import HOUR, MINUTE
from mining.engines.words import duration
from tests.engines.anomaly.watched_stays import EVERY, stay, with_gap, with_results

CASES = 120
DRUG, RACING, LOW, GAP, RHYTHM, ARTEFACT, LONG = range(7)
GRAVE = [DRUG, RACING, LOW, GAP, RHYTHM]


@pytest.fixture(scope="module")
def cases() -> list[list[Event]]:
    draw = random.Random(0)
    hours = [90] * LONG + [700] + [round(8 * 12 ** draw.random()) for _ in range(CASES - LONG - 1)]
    cases = [stay(draw, length) for length in hours]
    cases[DRUG].append(Event("Adrenaline", 50 * HOUR + MINUTE))
    cases[RACING] = with_results(cases[RACING], "Pulse", 40 * HOUR, ["150", "171", "148", "155"])
    cases[LOW] = with_results(cases[LOW], "Pressure", 60 * HOUR, ["41", "38", "44"])
    cases[GAP] = with_gap(cases[GAP], 20 * HOUR, 26 * HOUR)
    cases[RHYTHM] = with_results(cases[RHYTHM], "Rhythm", 30 * HOUR, ["Asystole"])
    cases[ARTEFACT] = with_results(cases[ARTEFACT], "Pulse", 30 * HOUR, ["0"])
    return cases


@pytest.fixture(scope="module")
def log(cases) -> EventLog:
    return EventLog.of({f"c{number}": events for number, events in enumerate(cases)})


@pytest.fixture(scope="module")
def fitted(log):
    return fit_default(log, AnomalyParameters(), NO_STAKES, silent)


def first_reason(fitted, case):
    scored, judged = fitted
    return priority.reasons(judged, scored, np.array([case]))[0][0]


@pytest.mark.parametrize("rank_by", ["priority", "score"])
def test_grave_events_are_flagged_and_neither_an_artefact_nor_length_is(log, rank_by):
    found = detect(log, AnomalyParameters(rank_by=rank_by))
    assert found.flagged[GRAVE].all() and not found.flagged[[ARTEFACT, LONG]].any()
    assert found.reasons[DRUG].startswith(f"Adrenaline, 2 d 2 h into the case. Only 1 of {CASES} patients")
    ordinary = (found.priority if rank_by == "priority" else found.score)[LONG:]
    ranks = [np.argsort(np.argsort(it)) for it in (ordinary, log.lengths[LONG:])]
    assert abs(np.corrcoef(*ranks)[0, 1]) < 0.3


@pytest.mark.parametrize(
    ("case", "name", "sign", "fact", "marked"),
    [
        (RACING, "Pulse", 1, "148 or more for 45 min, from 1 d 16 h into the case, and rose to 171", "171"),
        (LOW, "Pressure", -1, "44 or less for 30 min, from 2 d 12 h into the case, and fell to 38", "38"),
    ],
)
def test_a_sustained_level_is_told_truly(fitted, cases, log, case, name, sign, fact, marked):
    reason = first_reason(fitted, case)
    limit = sign * float(re.findall(r"2 readings in a row \w+ (\d+)\.", reason.text)[0])
    values = [[sign * float(it.result) for it in events if it.activity == name] for events in cases]
    never = sum(not any(a > limit and b > limit for a, b in pairwise(own)) for own in values)
    assert reason.text.startswith(f"{name} stayed at {fact}. Of {CASES} patients who had it, {never} never")
    assert log.events(case)[reason.events[0]].result == marked


def test_a_gap_in_several_series_is_one_true_reason(fitted, cases, log):
    (scored, judged), reason = fitted, first_reason(fitted, GAP)
    times = [[it.start for it in events if it.activity == reason.activity] for events in cases]
    never = sum(max(b - a for a, b in pairwise(own)) <= EVERY for own in times)
    before, after = (log.events(GAP)[place].start for place in reason.events)
    assert (before, after) == (20 * HOUR - EVERY, 26 * HOUR)
    assert reason.text.startswith(f"No {reason.activity} for {duration(after - before)}, from 19 h 45 min")
    assert f"{never} never went more than 15 min without it. Also interrupted then: P" in reason.text
    assert len(priority.reasons(judged, scored, np.array([GAP]))[0]) == 1


def test_reasons_point_at_recorded_events_and_have_kinds_that_verdicts_can_move(fitted, log):
    scored, judged = fitted
    for case, reasons in enumerate(scored.reasons(range(CASES))):
        for reason in (it for it in reasons if it.kind != "missing"):
            named = {log.events(case)[place].activity for place in reason.events}
            assert reason.activity in named
    kinds = {key_of(*kind): kind.title for kind in judged.kinds}
    for reason in (first_reason(fitted, case) for case in GRAVE):
        assert kinds[reason.key] == reason.title


@pytest.mark.parametrize("rank_by", ["priority", "score"])
def test_more_cases_of_one_rare_event_than_are_to_be_flagged_fill_the_places(rank_by):
    log = intensive_care(30_000, lengths=(200, 400), resuscitated=4)
    found = detect(log, AnomalyParameters(cases=3, rank_by=rank_by))
    assert found.flagged.sum() == 3
    assert sum(RESUSCITATION in it for it in found.reasons) >= 2


def test_a_rare_outcome_is_no_deviation(fitted, log):
    judged = priority.fit(log, np.zeros(CASES), Stakes(outcomes=frozenset({"Adrenaline"})))
    assert not [it for it in judged.reasons(DRUG) if it.activity == "Adrenaline"]


def test_stored_models_judge_new_cases(fitted, log):
    scored, judged = fitted
    new = log.take([RACING, ARTEFACT])
    again = context.apply(Model.from_arrays(scored.model.as_arrays()), new)
    applied = priority.apply(PriorityModel.from_arrays(judged.model.as_arrays()), new, again.score)
    assert again.score[0] == pytest.approx(scored.score[RACING], abs=0.01)
    assert applied.reasons(0)[0] == first_reason(fitted, RACING)
    assert applied.categories(np.zeros(2, bool)) == ["care", ""]


def test_a_model_that_was_stored_with_no_word_of_series_loads(fitted):
    arrays = fitted[0].model.as_arrays()
    about = json.loads(arrays["about"].tobytes())
    del about["series"], about["names"]["firsts"], about["names"]["untimed"]
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    assert not Model.from_arrays(arrays).series.series
