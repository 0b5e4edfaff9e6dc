import json
from collections import Counter
from pathlib import Path

import pytest
from lxml import etree

from benchmarks.random_pathways import random_pathway
from careweb.errors import Refusal
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.document import from_json, to_document, to_json
from mining.engines.pathways.drawing.heat import picture, route_marks
from mining.engines.pathways.drawing.svg import layout
from mining.engines.pathways.editor import editing
from mining.engines.pathways.formats.export import exported
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from tests.engines.pathways.reference import log_of, pathway_of

HEART = heart_failure_pathway()


def test_json_keeps_everything():
    assert from_json(to_json(HEART).encode("utf-8-sig")) == HEART


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"version": 2}, "at version"),
        ({"nodes": [{"id": "a"}, {"id": "a"}]}, "Two nodes have the id “a”"),
        ({"nodes": [{"id": "a", "count": -1}]}, "nodes › item 1 › count"),
        ({"nodes": [{"id": "a", "activity": "\ud800"}]}, "nodes › item 1 › activity"),
        ({"nodes": []}, "not among its nodes"),
        ({"transitions": [{"from": [{"node": "end"}], "to": ["start"]}]}, "No transition may lead"),
        ({"transitions": [{"from": [{"node": "n2", "ranges": [[2, 1]]}], "to": ["end"]}]}, "is empty"),
        ({"time_limits": [{"after": "Tea", "activity": "ECG", "within_seconds": 1}]}, "names “Tea”"),
    ],
)
def test_faulty_documents_are_refused_with_the_place(change, said):
    with pytest.raises(Refusal, match=said):
        from_json(json.dumps(to_document(HEART) | change))


@pytest.mark.parametrize("data", [b"", b"[1]", b"\xff\xfe\x00", b"[" * 100_000, b'{"format": "other"}'])
def test_other_files_are_refused(data):
    with pytest.raises(Refusal, match="not a pathway"):
        from_json(data)


@pytest.mark.parametrize("ending", ["svg", "pnml", "bpmn"])
def test_users_text_stays_text(ending, capfd):
    name = '<b>&"\\N</b>'
    root = etree.fromstring(
        exported(editing.rename_step(editing.rename_step(HEART, 2, name), 3, "a\x01"), ending)
    )
    assert any(name in (element.text, element.get("name")) for element in root.iter())
    assert not root.findall(".//{*}b")
    assert capfd.readouterr().err == ""  # Graphviz prints its errors, and goes on.


def net_accepts(root, activities):
    """Plays the net as any tool would."""
    taken, given = {}, {}
    for arc in root.iter("arc"):
        weight = int(arc.findtext("inscription/text") or 1)
        taken.setdefault(arc.get("target"), Counter())[arc.get("source")] = weight
        given.setdefault(arc.get("source"), Counter())[arc.get("target")] = weight
    labels = {
        t.get("id"): "" if t.find("toolspecific[@tool='ProM']") is not None else t.findtext("name/text")
        for t in root.iter("transition")
    }
    final = sorted(place.get("idref") for place in root.find(".//marking"))
    reached = [(0, sorted(place.get("id") for place in root.findall(".//place[initialMarking]")))]
    for place, marking in reached:
        for id_, label in labels.items():
            if taken[id_] <= Counter(marking) and label in ("", *activities[place : place + 1]):
                after = place + bool(label), sorted((Counter(marking) - taken[id_] + given[id_]).elements())
                reached += [after] if after not in reached else []
    return (len(activities), final) in reached


@pytest.mark.parametrize("pathway", [HEART, *(random_pathway(seed, 8) for seed in range(3))])
def test_the_petri_net_accepts_simulated_cases_and_not_their_reverse(pathway):
    root, log = etree.fromstring(exported(pathway, "pnml")), simulate(pathway, 10)
    for case in range(10):
        activities = [event.activity for event in log.events(case)]
        assert net_accepts(root, activities)
        assert not net_accepts(root, activities[::-1])


def test_bpmn_branches_only_at_gateways_and_places_everything():
    root = etree.fromstring(exported(HEART, "bpmn"))
    for task in root.iter("{*}task"):
        assert [etree.QName(each).localname for each in task] == ["incoming", "outgoing"]
    ids = {element.get("id") for element in root.find("{*}process")} - {None}
    assert {element.get("bpmnElement") for element in root.find(".//{*}BPMNPlane")} == ids
    assert len(root.findall(".//{*}parallelGateway")) == 2
    assert "BNP test is ≥ 400" in [element.text for element in root.iter("{*}conditionExpression")]


def test_simulation_is_seeded_fits_and_follows_the_results_weights():
    log = heart_failure_log(600, 1)
    assert log.events(5) == heart_failure_log(600, 1).events(5) != heart_failure_log(600, 2).events(5)
    assert align(HEART, log).fits.all()
    assert Counter(log.result[event] for event in range(log.event_count))["mild"] == pytest.approx(
        150, abs=35
    )


def test_branches_that_loop_side_by_side_are_simulated_by_their_counts():
    pathway = infer(log_of(*["a x+y b"] * 2, "a x x y b", "a y y x b", "a y x y b", "a x y x b"))
    assert all(
        set(pathway.leaving[s]) & set(pathway.entering[s]) for s in pathway.steps if pathway.name(s) in "xy"
    )
    log = simulate(pathway, 600)
    assert align(pathway, log).fits.all()
    counts = Counter(log.activity[event] for event in range(log.event_count))
    assert (counts["x"], counts["y"]) == pytest.approx((800, 800), abs=60)


def test_a_pathway_that_always_sticks_cannot_be_simulated():
    with pytest.raises(Refusal, match="stuck"):
        simulate(pathway_of("start > a; b > end"), 1)


def test_a_picture_folds_optional_branches_and_marks_steps_recorded_together():
    optional = pathway_of("start > a; a > _1 c; _1 > b; _1 > _2; b > _2; _2 c > d; d > e; e > end")
    root = etree.fromstring(picture(optional, log_of("a b c d+e", "a c d+e"), "patients"))
    texts = [element.text for element in root.iter("{*}text")]
    assert (texts.count("optional"), texts.count("together"), "1 (50%)" in texts) == (1, 1, True)
    assert not root.findall(".//*[@class='junction']")


def test_a_route_tells_a_step_out_of_order_from_one_that_was_skipped():
    pathway = pathway_of("start > a; a > b; b > c; c > d; d > e; e > end")
    marks = route_marks(Usage(align(pathway, log_of("b c a e"))), layout(pathway))
    said = {pathway.name(step): mark.note or mark.caption for step, mark in marks.steps.items()}
    assert (said["a"], said["d"]) == ("out of order", "skipped")


def test_the_manuals_example_is_a_sound_pathway():
    manual = (Path(__file__).parents[3] / "docs" / "pathways.md").read_text()
    pathway = from_json(manual.split("```json")[1].split("```")[0])
    assert check_soundness(pathway).is_sound
    assert align(pathway, simulate(pathway, 20)).fits.all()
