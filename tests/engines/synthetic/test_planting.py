from collections import Counter
from dataclasses import replace

import pytest

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.synthetic.planting import KINDS, plant
from mining.engines.synthetic.surgery import surgical_log

CLEAN = surgical_log(200, 1)


def test_the_planted_cases_change_and_no_others():
    planted = plant(CLEAN, 0.5, seed=2)
    changed = [planted.log.events(case) != CLEAN.events(case) for case in range(200)]
    assert changed == planted.anomalous.tolist()
    assert sum(changed) == 100
    assert {each.kind for each in planted.plants} == set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_the_spot_is_where_the_case_differs(kind):
    planted = plant(CLEAN, 0.2, seed=3, kinds=[kind])
    for each in planted.plants:
        before, after = CLEAN.events(each.case), planted.log.events(each.case)
        assert after == EventLog.of({"case": after}).events(0)
        if kind == "skip":
            assert [event.activity for event in Counter(before) - Counter(after)] == [each.activity]
        else:
            new = Counter(after) - Counter(before)
            assert any(after[at] in new and after[at].activity == each.activity for at in each.events)


def test_kinds_that_cannot_apply_are_left_out():
    log = EventLog.of({str(case): [Event("Visit", 0)] for case in range(10)})
    assert {each.kind for each in plant(log, 1.0).plants} == {"repeat"}


def test_event_attributes_stay_with_their_events():
    log = surgical_log(20, 1)
    planted = plant(replace(log, event_attributes={"copy": log.activity}), 1, 1).log
    assert planted.event_attributes["copy"].codes.tolist() == planted.activity.codes.tolist()
