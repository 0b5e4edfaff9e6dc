import io
import random

import numpy as np
import pytest

from careweb.errors import Refusal
from mining.engines.anomaly.context import encoding, fold_models
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.scoring import apply, fit
from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY, HOUR
from tests.engines.anomaly.context.recount import traces

LOG = plant(surgical_log(150, 1), 0.1, 1).log
USUAL = [Event(name, step * HOUR) for step, name in enumerate("abcde")]


def log_of(cases):
    return EventLog.of({str(number): events for number, events in enumerate(cases)})


def texts(scored):
    return [[reason.text for reason in each] for each in scored.reasons(range(len(scored.score)))]


@pytest.fixture(scope="module")
def scored():
    return fit(LOG)


def test_order_identifiers_and_dates_change_nothing():
    cases = traces(LOG)[:60] + traces(LOG)[:5] * 3
    draw = random.Random(1)
    order = draw.sample(range(len(cases)), len(cases))
    shifted = [
        [it._replace(start=it.start + case * DAY, end=it.end and it.end + case * DAY) for it in cases[case]]
        for case in order
    ]
    one, other = fit(log_of(cases)), fit(log_of([draw.sample(events, len(events)) for events in shifted]))
    assert other.score.tolist() == one.score[order].tolist()
    assert texts(other) == np.array(texts(one), object)[order].tolist()
    assert one.score[0] == one.score[60] == one.score[65]


def test_the_seed_matters_and_threads_and_batches_do_not(scored, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    monkeypatch.setattr(encoding, "BATCH_EVENTS", 200)
    assert fit(LOG).score.tolist() == scored.score.tolist() != fit(LOG, seed=1).score.tolist()


def test_a_case_is_scored_by_a_model_that_did_not_see_it():
    # Seen, its own hundred repeats would teach the networks and the tallies that all this is usual.
    odd = [Event("ab"[step % 2], step * 50 * DAY) for step in range(200)]
    log = log_of([USUAL] * 40 + [odd])
    scored = fit(log)
    assert scored.score.argmax() == 40
    assert scored.score[40] > apply(scored.model, log).score[40] + 1


def test_a_long_ordinary_stay_is_not_flagged_for_its_length():
    draw = random.Random(2)

    def stay(days):
        rounds = [
            Event(name, day * DAY + hour * HOUR) for day in range(days) for hour, name in ((2, "x"), (5, "y"))
        ]
        return [Event("in", 0), *rounds, Event("out", days * DAY)]

    lengths = [1 + int(draw.expovariate(1 / 6)) for _ in range(200)]
    planted = plant(log_of(map(stay, lengths)), 0.05, 1, ["swap", "repeat"])
    flagged = detect(planted.log, AnomalyParameters(share=0.05)).flagged
    longest = [case for case in np.argsort(lengths)[-10:] if not planted.anomalous[case]]
    assert flagged[planted.anomalous].sum() >= 8
    assert not flagged[longest].any()


def test_it_works_with_48_cases_and_225_activities():
    draw = random.Random(3)
    shared = [f"common {number}" for number in range(30)]

    def stay(number):
        names = [name for name in shared if draw.random() < 0.97]
        for rare in range(number, 195, 48):
            names.insert(draw.randrange(len(names)), f"rare {rare}")
        return names

    stays = [stay(number) for number in range(48)]
    stays[7] = stays[7][20:] + stays[7][10:20] + stays[7][:10]
    log = log_of([[Event(name, step * HOUR) for step, name in enumerate(names)] for names in stays])
    findings = detect(log, AnomalyParameters(share=0.05))
    assert len(log.activity.names) == 225
    assert (findings.flagged.sum(), findings.score.argmax()) == (2, 7)


def test_a_stored_model_scores_as_the_fitted_one_and_each_case_on_its_own(scored):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **scored.model.as_arrays())
    stored = Model.from_arrays(dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False)))
    new = [*traces(surgical_log(9, 8)), [Event("Never seen", 0, 5, "word", "nobody")]]
    expected = apply(scored.model, log_of(new))
    assert texts(apply(stored, log_of(new))) == texts(expected)
    assert [apply(stored, log_of([events])).score[0] for events in new] == expected.score.tolist()
    assert expected.score.argmax() == 9


def test_an_activity_that_was_never_seen_is_flagged_and_named():
    new = log_of(
        [[*events[:8], Event("Fall", events[7].start + 1), *events[8:]] for events in traces(LOG)[:9]]
    )
    findings = detect(new, AnomalyParameters(share=0.05), surgical_log(150, 2))
    assert findings.flagged.all()
    assert all("Fall" in reason for reason in findings.reasons)


def test_a_large_log_is_learnt_from_a_sample(monkeypatch):
    monkeypatch.setattr(fold_models, "MAX_TRAINING_EVENTS", 100)
    assert fit(log_of([USUAL] * 500 + [USUAL[:2] + USUAL[3:]])).score.argmax() == 500


@pytest.mark.parametrize("events", [USUAL, USUAL[:1], [Event("a", 0, 0, "1e300")] * 3])
def test_equal_cases_flag_nothing(events):
    assert not detect(log_of([events] * 12), AnomalyParameters(share=0.05)).flagged.any()
    assert not detect(log_of([events]), AnomalyParameters(share=0.05), log_of([events] * 12)).flagged.any()


def test_a_share_or_a_number_is_flagged_and_each_has_a_reason():
    for parameters, count in (
        ({"rank_by": "score"}, 8),
        ({"share": 0.2}, 30),
        ({"cases": 3}, 3),
        ({"cases": 999}, 150),
    ):
        findings = detect(LOG, AnomalyParameters(**parameters))
        assert findings.flagged.sum() == count
        assert [bool(reason) for reason in findings.reasons] == findings.flagged.tolist()


def test_against_a_training_log_only_the_unusual_are_flagged():
    new = log_of([USUAL] * 3 + [USUAL[:1] + USUAL[2:]] * 3)
    assert detect(new, AnomalyParameters(share=0.05), log_of([USUAL] * 40)).flagged.tolist() == [
        0,
        0,
        0,
        1,
        1,
        1,
    ]


def test_what_cannot_be_done_is_refused():
    with pytest.raises(Refusal, match=r"too small to judge.*it has 9"):
        fit(log_of([USUAL] * 9))
    with pytest.raises(Refusal, match="at most 20 folds"):
        fit(LOG, folds=21)
