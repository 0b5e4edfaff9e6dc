"""BPMN and PNML from other tools, and Careweb's own exports."""

import re
from dataclasses import replace

import pytest

from benchmarks.random_pathways import corrupted, random_pathway
from careweb.errors import Refusal
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.formats import net as nets
from mining.engines.pathways.formats.elements import parsed
from mining.engines.pathways.formats.embedded import current_copy
from mining.engines.pathways.formats.export import exported
from mining.engines.pathways.formats.importing import imported
from mining.engines.pathways.names import name_matches
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness
from mining.engines.synthetic.heart_failure import heart_failure_pathway
from tests.engines.pathways import foreign_models
from tests.engines.pathways.fitting import fits
from tests.engines.pathways.foreign_models import RandomDiagram, RandomNet, Unbounded, bpmn, pathway_language
from tests.engines.pathways.reference import log_of, pathway_of

HEART = heart_failure_pathway()
TIMER, TERMINATE, ERROR, LINK = (
    f"<{sort}EventDefinition/>" for sort in ("timer", "terminate", "error", "link")
)


@pytest.mark.parametrize("make", [RandomNet, RandomDiagram])
def test_a_random_model_keeps_its_language_or_says_that_it_may_not(make, monkeypatch):
    monkeypatch.setattr(nets, "MAX_MARKINGS", 600)
    compared = 0
    for model in map(make, range(60)):
        try:
            wanted = model.language()
        except Unbounded:
            continue
        pathway, notes = imported(model.xml())
        if not any("too many states" in note for note in notes):
            with monkeypatch.context() as patch:
                patch.setattr(foreign_models, "MAX_TOKENS", 20)
                assert pathway_language(pathway) == wanted
            if words := sorted(wanted - {""})[:8]:
                words += [word[::-1] for word in words]
                assert fits(pathway, *map(" ".join, words)) == [word in wanted for word in words]
            compared += 1
    assert compared > 50


def test_a_diagram_of_matching_gateways_is_sound_and_needs_no_note():
    for seed in range(30):
        diagram = RandomDiagram(seed, tidy=True)
        pathway, notes = imported(diagram.xml())
        assert (check_soundness(pathway).is_sound, notes) == (True, [])
        assert len(pathway.steps) <= sum(kind == "task" for kind, _, _ in diagram.shapes)


def subprocess(flows, **shapes):
    return f'<subProcess id="Sub">{bpmn(flows, whole=False, **shapes)}</subProcess>'


def boundary(on, trigger, more=""):
    return f'<boundaryEvent id="Late" name="Late" attachedToRef="{on}" {more}>{trigger}</boundaryEvent>'


@pytest.mark.parametrize(
    ("flows", "shapes", "words", "said"),
    [
        ("S a; a b; a c; b E; c E2", {}, "abc acb", ""),
        ("a b; b c", {}, "abc", ""),
        ("S a; S2 b; a E; b E", {}, "a b", ""),
        ("S O; O a; O b; a E; b E2", {}, "a b ab ba", ""),
        (
            "S O; O a; O b; O c; a O2; b O2; c O2",
            {"O": '<inclusiveGateway id="O" default="O-c"/>'},
            "a b ab ba c",
            "",
        ),
        (
            "S P; P a; P b; a T; b E",
            {"T": f'<endEvent id="T">{TERMINATE}</endEvent>'},
            "a ab ba",
            "",
        ),
        (
            "S a; a b; b E",
            {"b": '<task id="b" name="b"><standardLoopCharacteristics testBefore="true"/></task>'},
            "a ab abb abbb abbbb",
            "",
        ),
        ("S a; a b; Late c", {"Late": boundary("a", TIMER)}, "ab ac c", "interrupts"),
        ("S a; Late c", {"Late": boundary("a", TIMER, 'cancelActivity="false"')}, "a ac ca", "beside a task"),
        (
            "S Sub; Sub c; Late d",
            {"Sub": subprocess("a b"), "Late": boundary("Sub", TIMER)},
            "abc d ad abd",
            "any moment",
        ),
        (
            "S Sub; Sub c; Late d",
            {
                "Sub": subprocess("a X; X b; X T", T=f'<endEvent id="T">{ERROR}</endEvent>'),
                "Late": boundary("Sub", ERROR),
            },
            "abc ad",
            "",
        ),
        (
            "S a; a Out; In b",
            {
                "Out": f'<intermediateThrowEvent id="Out" name="On">{LINK}</intermediateThrowEvent>',
                "In": f'<intermediateCatchEvent id="In" name="On">{LINK}</intermediateCatchEvent>',
            },
            "ab",
            "",
        ),
        (
            "S a; a W; W b",
            {"W": f'<intermediateCatchEvent id="W" name="6 h">{TIMER}</intermediateCatchEvent>'},
            "ab",
            "Timers.*6 h",
        ),
        ("S a", {"L": '<laneSet><lane id="L" name="Nurse"/></laneSet>'}, "a", "lanes.*Nurse"),
        ("S a", {"b": '<task id="b" name="b"/>'}, "a", "No arrow leads.*“b”"),
        (
            "S a; a C",
            {"C": '<callActivity id="C" name="c" calledElement="elsewhere"/>'},
            "ac",
            "not in the file",
        ),
    ],
)
def test_each_part_of_bpmn_is_followed_or_named(flows, shapes, words, said):
    pathway, notes = imported(bpmn(flows, **shapes))
    assert pathway_language(pathway) == set(words.split())
    assert check_soundness(pathway).is_sound
    assert re.search(said, " ".join(notes)) if said else not notes


def test_pools_wait_for_messages_and_a_called_process_is_followed():
    ward = bpmn("S a; a C; C d", C='<callActivity id="C" calledElement="tests"/>')
    more = f'<process id="tests">{bpmn("x y", whole=False)}</process>'
    more += f"<process>{bpmn('S2 b', whole=False)}</process>"
    messages = '<messageFlow sourceRef="a" targetRef="S2"/><messageFlow sourceRef="b" targetRef="d"/>'
    both = ward.replace("</definitions>", f"{more}<collaboration>{messages}</collaboration></definitions>")
    assert pathway_language(imported(both).pathway) == {"abxyd", "axbyd", "axybd"}
    deadlocked = both.replace('sourceRef="a" targetRef="S2"', 'sourceRef="d" targetRef="S2"')
    assert "without waiting for messages" in imported(deadlocked).notes[0]


def test_a_diagram_that_gets_stuck_is_explained():
    pathway, _ = imported(bpmn("S X; X a; X b; a P; b P; P E"))
    assert "waits for ever" in str(check_soundness(pathway).problems[0])


def choice(question, high, low, before="S a; a X"):
    def flow(target, text):
        is_expression = re.match(r"[$=]", text)
        said = "".join(f"&#{ord(letter)};" for letter in text)
        ends = f'sourceRef="X" targetRef="{target}"'
        inner = f"<conditionExpression>{said}</conditionExpression>" if is_expression else ""
        return f'<sequenceFlow id="to-{target}" name="{"" if inner else said}" {ends}>{inner}</sequenceFlow>'

    gateway = f'<exclusiveGateway id="X" name="{question}" default="{"" if low else "to-c"}"/>'
    tasks = '<task id="b" name="b"/><task id="c" name="c"/>'
    shapes = gateway + tasks + flow("b", high) + flow("c", low)
    return imported(bpmn(before, a='<task id="a" name="Serum&#10;lactate"/>', X=shapes))


@pytest.mark.parametrize(
    "said",
    [
        ("", "${lactate >= 4}", "${lactate lt 4}"),
        ("", "= lactateLevel >= 4", ""),
        ("Lactate?", "≥ 4", "< 4"),
        ("Lactate ≥ 4?", "Yes", "No"),
    ],
)
@pytest.mark.parametrize(("before", "beside"), [("S a; a X", ""), ("S P; P a; P d; a P2; d P2; P2 X", "d")])
def test_a_condition_on_the_step_before_becomes_a_guard(said, before, beside):
    pathway, notes = choice(*said, before)
    assert "is read as: Serum lactate is ≥ 4" in notes[0]
    pathway = replace(pathway, nodes=tuple(replace(n, activity=n.activity[:1]) for n in pathway.nodes))
    assert check_soundness(pathway).is_sound
    cases = (f"S={result} {beside} {then}" for result in (4, 3.9) for then in "bc")
    assert fits(pathway, *cases) == [True, False, False, True]


@pytest.mark.parametrize(
    "said", [("", "${age > 65}", ""), ("Septic?", "Yes", "No"), ("", "${lactate > 4 || crp > 9}", "")]
)
def test_any_other_condition_is_named_and_closes_no_way(said):
    pathway, notes = choice(*said)
    assert not any(guard for each in pathway.transitions for _, guard in each.sources)
    assert "not checked" in notes[0]
    assert said[1] in notes[0]


NET = """<?xml version="1.0" encoding="{encoding}"?><x:pnml xmlns:x="urn:any"><x:net id="n"><x:page id="1">
<x:place id="i"/><x:place id="m"/><x:place id="o"/><x:place id="o2"/>
<x:transition id="1"><x:name><x:text>é+complete</x:text></x:name>
<x:writeVariable>v</x:writeVariable></x:transition>
<x:page id="2"><x:referencePlace id="r" ref="m"/>
<x:transition id="2" guard="(v &gt; 2)"><x:name><x:text>b</x:text></x:name></x:transition>
<x:transition id="3" guard="(v &lt;= 2)" invisible="true"><x:name><x:text>t3</x:text></x:name></x:transition>
</x:page>
<x:arc source="i" target="1"/><x:arc source="1" target="m"/>
<x:arc source="r" target="2"/><x:arc source="2" target="o"/>
<x:arc source="m" target="3"/><x:arc source="3" target="o2"/></x:page></x:net></x:pnml>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1", "windows-1252"])
def test_a_net_with_data_and_no_markings_is_read_in_any_encoding(encoding):
    text = NET.format(encoding=encoding)
    pathway, notes = imported(text.encode(encoding))
    assert imported(text) == (pathway, notes)
    assert fits(pathway, "é=3 b", "é=2", "é=2 b") == [True, True, False]
    assert "ends at “o” or “o2”" in notes[1]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("<svg/>", "not a pathway"),
        ("<pnml><net>", "XML cannot be read"),
        ('<!DOCTYPE p [<!ENTITY a "b">]><pnml>&a;</pnml>', "entities"),
        ("<pnml>" + "<a>" * 300 + "</a>" * 300 + "</pnml>", "XML cannot be read"),
        ("<pnml>" + " " * 2**24, "at most 16 MB"),
        ("<pnml><net>" + "<arc/>" * 5001 + "</net></pnml>", "at most 5,000"),
        ('<pnml><net><place id="p"/><arc source="p" target="t"/></net></pnml>', "refers to “t”"),
        ('<pnml><net><place id="p"/><place id="p"/></net></pnml>', "shares the id"),
        (bpmn("S a").replace('targetRef="a"', ""), "loose end"),
        (bpmn("S E"), "no named steps"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_with_the_cause(data, said):
    with pytest.raises(Refusal, match=said):
        imported(data.encode())


def without_copy(data):
    """The file as release 0.1.0 wrote it."""
    return re.sub(rb"<careweb:pathway.*</careweb:pathway>", b"", data)


OWN = [
    HEART,
    pathway_of(
        "start > a; a > _1 c; _1 > b; _1 > _2; b > _2; _2=y c=x > end; _2=n c=x > a; _2 c=z > d e; d e > end"
    ),
    infer(log_of(*["a=1 b", "a=1 b b c", "a=no c a=1 b"] * 20)),
    *(random_pathway(seed, 10) for seed in range(5)),
]


@pytest.mark.parametrize("ending", ["bpmn", "pnml"])
@pytest.mark.parametrize("pathway", OWN)
def test_exports_come_back_whole_and_older_ones_with_their_rules(pathway, ending):
    data = exported(pathway, ending)
    assert imported(data) == (pathway, [])
    older, notes = imported(without_copy(data))
    assert (notes, len(older.steps)) == ([], len(pathway.steps))
    assert set(map(older.condition, older.transitions)) == set(map(pathway.condition, pathway.transitions))
    assert older.protection_words() == pathway.protection_words()
    assert older.limits == (pathway.limits if ending == "bpmn" else ())
    for log in (clean := simulate(pathway, 30), corrupted(clean, 1)):
        assert align(older, log).cost.tolist() == align(pathway, log).cost.tolist()


def test_an_export_is_read_as_it_was_edited_and_not_as_its_copy_says():
    data = exported(HEART, "bpmn")
    assert imported(data.replace(b' name=""', b"").replace(b' x="', b' x="1')).pathway == HEART
    pathway, notes = imported(data.replace(b'name="Discharge"', b'name="Home"'))
    assert ("Home" in pathway.activities, pathway.limits) == (True, HEART.limits)
    assert "edited after its export" in notes[0]


@pytest.mark.parametrize(
    ("extension", "old", "new"),
    [
        ("pnml", b'<transition id="t1"', b'<transition invisible="true" id="t1"'),
        ("pnml", b'activity="$invisible$"', b'activity="Oxygen"'),
        ("pnml", b" 400</toolspecific>", b" 500</toolspecific>"),
        ("bpmn", b" 400</conditionExpression>", b" 500</conditionExpression>"),
        ("bpmn", b'name="Triage"', b'name="Triage" isForCompensation="true"'),
    ],
)
def test_no_edit_to_an_export_is_hidden_by_its_copy(extension, old, new):
    data = exported(HEART, extension)
    saved = data.replace(b"<task ", b'<task startQuantity="1" isForCompensation="false" ')
    assert current_copy(parsed(saved)) == HEART
    assert old in data
    assert current_copy(parsed(data.replace(old, new))) is None


def test_names_are_certain_only_if_the_spelling_alone_differs():
    steps = [
        "ER triage",
        "Lactic acid",
        "Röntgen",
        "Leukocytes",
        "Antibiotics",
        "Release A",
        "Dose 1.5",
        "CRP",
        "x ray",
    ]
    log = [
        "ER Triage",
        "LacticAcid",
        "Rontgen",
        "Leucocytes",
        "IV Antibiotics",
        "Release B",
        "Dose 15",
        "CRP",
        "crp",
    ]
    assert {match.step: match[1:] for match in name_matches(steps, [*log, "X-ray", "Xray"])} == {
        "ER triage": ("ER Triage", True),
        "Lactic acid": ("LacticAcid", True),
        "Röntgen": ("Rontgen", True),
        "Leukocytes": ("Leucocytes", False),
        "Antibiotics": ("IV Antibiotics", False),
        "x ray": ("X-ray", False),
        "Release A": ("", False),
        "Dose 1.5": ("", False),
    }
