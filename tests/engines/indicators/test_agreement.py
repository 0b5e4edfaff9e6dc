"""An indicator agrees with conformance, and says the same to every role."""

import pytest

from mining.engines.indicators.pathway_limits import depends_on_a_result
from mining.engines.indicators.published import agreeing
from mining.engines.indicators.reading import Reading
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


def test_quarters_do_not_contradict_months_or_name_one():
    quarters = Reading([], "steady", "No sign of change: around 40%.", "", "No sign of change.")
    months = Reading([], "worse", "Worse in May 2014: 20%.", "Out of reach.", "Worse in May 2014.")
    said = "Judged month by month, it is worse than it was."
    assert agreeing(quarters, months, "month") == Reading([], "worse", said, "Out of reach.", said)
    assert agreeing(quarters, quarters, "month") == quarters
