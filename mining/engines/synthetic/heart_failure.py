"""A made-up heart-failure pathway with the three routes of the PALIA paper's. It is no guideline."""

import math
from dataclasses import replace

from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.pathways.editor.editing import allow_step_after, make_optional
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
from mining.engines.pathways.simulation import simulate
from mining.engines.time_units import HOUR, MINUTE

# Each step's wait and duration in minutes, and its results with their weights.
_STEPS: dict[str, tuple[int, int, dict[str, float]]] = {
    "Triage": (5, 8, {}),
    "Clinical assessment": (15, 20, {"mild": 25, "moderate": 40, "severe": 35}),
    "Lifestyle advice": (20, 15, {}),
    "ECG": (15, 10, {}),
    "BNP test": (10, 45, {"90": 1, "160": 1, "280": 1, "370": 1, "430": 2, "610": 3, "900": 3, "1800": 2}),
    "Echocardiogram": (120, 30, {"preserved": 35, "reduced": 65}),
    "Oral diuretic": (30, 5, {}),
    "ACE inhibitor": (40, 5, {}),
    "Kidney function": (600, 40, {"stable": 70, "worse": 30}),
    "Adjust dose": (45, 10, {}),
    "Admission": (20, 15, {}),
    "IV diuretic": (12, 60, {}),
    "Fluid balance": (60, 10, {"congested": 35, "dry": 65}),
    "Transfer to imaging": (40, 15, {}),
    "Chest X-ray": (8, 20, {}),
    "Sedation": (40, 15, {}),
    "Heart catheter": (8, 45, {}),
    "Ward round": (180, 15, {"improved": 80, "unstable": 20}),
    "Intensive care": (30, 2400, {}),
    "Medication review": (90, 20, {}),
    "Discharge": (60, 15, {}),
}
_SEVERE = ["IV diuretic", "Transfer to imaging", "Sedation"]
_TRANSITIONS: list[tuple[list[str], str | tuple[float, float] | None, list[str]]] = [
    (["start"], None, ["Triage"]),
    (["Triage"], None, ["Clinical assessment"]),
    # The simple route.
    (["Clinical assessment"], "mild", ["Lifestyle advice"]),
    (["Lifestyle advice"], None, ["Discharge"]),
    # The complex route: a cut point, a choice and a loop.
    (["Clinical assessment"], "moderate", ["ECG"]),
    (["ECG"], None, ["BNP test"]),
    (["BNP test"], (-math.inf, 400), ["Lifestyle advice"]),
    (["BNP test"], (400, math.inf), ["Echocardiogram"]),
    (["Echocardiogram"], "preserved", ["Oral diuretic"]),
    (["Echocardiogram"], "reduced", ["ACE inhibitor"]),
    (["Oral diuretic"], None, ["Medication review"]),
    (["ACE inhibitor"], None, ["Kidney function"]),
    (["Kidney function"], "worse", ["Adjust dose"]),
    (["Adjust dose"], None, ["Kidney function"]),
    (["Kidney function"], "stable", ["Medication review"]),
    # The parallel route: a loop beside two sections that each need the patient in another room.
    (["Clinical assessment"], "severe", ["Admission"]),
    (["Admission"], None, _SEVERE),
    (["IV diuretic"], None, ["Fluid balance"]),
    (["Fluid balance"], "congested", ["IV diuretic"]),
    (["Transfer to imaging"], None, ["Chest X-ray"]),
    (["Sedation"], None, ["Heart catheter"]),
    (["Fluid balance", "Chest X-ray", "Heart catheter"], "dry", ["Ward round"]),
    (["Ward round"], "improved", ["Medication review"]),
    (["Ward round"], "unstable", ["Intensive care"]),
    (["Intensive care"], None, ["Medication review"]),
    (["Medication review"], None, ["Discharge"]),
    (["Discharge"], None, ["end"]),
]


def heart_failure_pathway() -> Pathway:
    number = {"start": START, "end": END} | {name: END + 1 + index for index, name in enumerate(_STEPS)}
    steps = [
        Node(name, 0, lasts * MINUTE, wait * MINUTE, results)
        for name, (wait, lasts, results) in _STEPS.items()
    ]
    transitions = []
    for (first, *others), result, targets in _TRANSITIONS:
        guard = Guard(frozenset([result])) if isinstance(result, str) else result and Guard(ranges=(result,))
        sources = TransitionSource(number[first], guard), *(TransitionSource(number[name]) for name in others)
        transitions.append(Transition(sources, tuple(number[name] for name in targets)))
    rooms = [("Transfer to imaging", "Chest X-ray"), ("Sedation", "Heart catheter")]
    return Pathway(
        (Node(), Node(), *steps),
        tuple(transitions),
        (tuple(tuple(number[name] for name in room) for room in rooms),),
        (TimeLimit("Triage", "IV diuretic", 2 * HOUR),),
    )


def heart_failure_log(cases: int = 510, seed: int = 0) -> EventLog:
    return simulate(heart_failure_pathway(), cases, seed)


def heart_failure_practice(cases: int = 510, seed: int = 0) -> EventLog:
    """Generate care at two sites. The south one waits longer for echoes, and deviates in its own ways."""
    protocol = heart_failure_pathway()
    step = {protocol.name(node): node for node in protocol.steps}
    slow = replace(protocol.nodes[step["Echocardiogram"]], wait=5 * HOUR)
    habits = replace(
        protocol, nodes=tuple(slow if n.activity == slow.activity else n for n in protocol.nodes)
    )
    habits = make_optional(habits, step["Medication review"])
    habits = allow_step_after(habits, step["Lifestyle advice"], "Dietitian")
    north, south = simulate(protocol, cases, seed), simulate(habits, cases, seed + 1)
    sites = ["South" if case % 3 == 0 else "North" for case in range(cases)]
    traces = {
        f"HF-{case + 1:04}": (south if site == "South" else north).events(case)
        for case, site in enumerate(sites)
    }
    return replace(EventLog.of(traces), case_attributes={"site": TextColumn.of(sites)})
