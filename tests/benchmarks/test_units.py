from dataclasses import replace

import numpy as np
import pytest

from benchmarks.units.catalogue import UNITS


def contents(labelled):
    log = labelled.log
    attributes = {name: list(column) for name, column in log.case_attributes.items()}
    events = [log.events(case) for case in range(log.case_count)]
    return events, attributes, labelled.fault.tolist(), labelled.untidy.tolist()


@pytest.mark.parametrize("name", UNITS)
def test_a_unit_is_the_same_for_a_seed_and_plants_the_stated_shares(name):
    unit = replace(UNITS[name], cases=200)
    labelled = unit.generate(seed=1)

    assert contents(labelled) == contents(unit.generate(seed=1))
    assert contents(labelled) != contents(unit.generate(seed=2))
    assert np.sum(labelled.fault != "") == 8
    assert np.sum(labelled.untidy != "") == 20
    # The labels are borne out by the events: the rules, read from the log, find the same cases.
    assert np.sum(labelled.fault[np.argsort(-unit.oracle(labelled.log))[:8]] != "") >= 7
