"""An indicator agrees with conformance, and says the same to every role."""

from itertools import pairwise
from random import Random

import numpy as np
import pytest

from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import Status
from mining.engines.indicators.pathway_limits import depends_on_a_result, measure_of
from mining.engines.indicators.published import agreeing
from mining.engines.indicators.reading import Reading
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.pathways.conformance import limits
from mining.engines.pathways.model import (
    END,
    START,
    Guard,
    Node,
    Pathway,
    TimeLimit,
    Transition,
    TransitionSource,
)
from mining.engines.time_units import DAY, HOUR

TRIAGE, TEST, DRUG, FLUID = range(2, 6)


@pytest.mark.parametrize(
    ("low_leads_to", "after", "step", "expected"),
    [
        (END, "Triage", "Drug", True),
        (END, "Test", "Drug", True),
        (END, "Triage", "Test", False),
        (END, "Fluid", "Drug", False),
        (DRUG, "Triage", "Drug", False),
        (DRUG, "Triage", "Fluid", True),
    ],
)
def test_a_limit_depends_on_a_result_that_leads_away_from_its_step(low_leads_to, after, step, expected):
    def move(source, target, result=None):
        return Transition((TransitionSource(source, result and Guard(frozenset([result]))),), (target,))

    moves = [(START, TRIAGE), (TRIAGE, TEST), (TEST, FLUID, "high"), (TEST, low_leads_to, "low")]
    moves += [(FLUID, DRUG), (DRUG, END)]
    nodes = tuple(map(Node, ["", "", "Triage", "Test", "Drug", "Fluid"]))
    pathway = Pathway(nodes, tuple(move(*it) for it in moves))
    assert depends_on_a_result(pathway, TimeLimit(after, step, 1)) is expected


@pytest.mark.parametrize("steps", ["ab", "bab", "aa"])
@pytest.mark.parametrize("within", [5 * HOUR, DAY])
@pytest.mark.parametrize("dated", ["", "a", "b", "ab"])
def test_a_limits_indicator_judges_each_patient_as_conformance_does(steps, within, dated):
    random, limit = Random(1), TimeLimit("a", steps[-1], within)
    moves = pairwise([START, *range(2, 2 + len(steps)), END])
    pathway = Pathway(
        tuple(map(Node, ["", "", *steps])), tuple(Transition((TransitionSource(a),), (b,)) for a, b in moves)
    )

    def event():
        name, at = random.choice("ab"), 19_000 * DAY + random.randrange(100) * HOUR
        return (
            Event(name, at - at % DAY, precision=Precision.DATE_START) if name in dated else Event(name, at)
        )

    log = EventLog.of({str(case): [event() for _ in range(random.randint(1, 6))] for case in range(400)})
    indicator = Indicator.checked({"measure": measure_of(pathway, limit)})
    found = indicator.evaluate(LogCases(log, "UTC"), now=19_010 * DAY).measured
    outcomes = limits.delays(pathway, log, limit).by_case(log.case_count)
    assert (found.value == 0).any() and (found.status == Status.REPEAT_MISSED).any()
    assert np.array_equal(found.value == 1, outcomes == limits.IN_TIME)
    assert np.array_equal(found.value == 0, outcomes >= limits.NEVER_CAME)
    assert np.array_equal(found.status == Status.UNKNOWN, outcomes == limits.UNDECIDED)


def test_quarters_do_not_contradict_months_or_name_one():
    quarters = Reading([], "steady", "No sign of change: around 40%.", "", "No sign of change.")
    months = Reading([], "worse", "Worse in May 2014: 20%.", "Out of reach.", "Worse in May 2014.")
    said = "Judged month by month, it is worse than it was."
    assert agreeing(quarters, months, "month") == Reading([], "worse", said, "Out of reach.", said)
    assert agreeing(quarters, quarters, "month") == quarters
