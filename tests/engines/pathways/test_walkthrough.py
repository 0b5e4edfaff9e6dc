from mining.engines.pathways.scores import compared
from mining.engines.pathways.walkthrough import common_routes, stages_of
from tests.engines.pathways.foreign_models import pathway_language
from tests.engines.pathways.reference import log_of, pathway_of


def test_each_stage_does_what_the_paper_says():
    stages = stages_of([tuple("abbd"), tuple("acd"), tuple("ecd")], "literal")
    assert [(it.nodes, len(it.unused), it.transitions, it.repeated) for it in stages] == [
        (9, 0, 12, 0),
        (9, 3, 12, 3),
        (9, 4, 12, 3),
        (9, 4, 9, 0),
        (5, 0, 9, 0),
    ]
    assert pathway_language(stages[1].pathway) == {"abbd", "acd", "ecd"}
    assert pathway_language(stages[4].pathway) == {"abd", "abbd", "abbbd", "acd", "ecd"}


def test_no_route_or_step_of_few_patients_is_shown():
    log = log_of(*["a b c d", "a c b d"] * 6, *["a rare d"] * 10)
    assert common_routes(log, 5, 11) == [("a", "b ∥ c", "d")]


def test_a_score_names_its_patterns():
    original = pathway_of("start > a; a > b; b > c d; c d > e; e > end")
    score = compared(pathway_of("start > a; a > b; b > c; b > d; c > e; d > e; e > end"), original)
    assert (score.found, score.missed) == (
        ["Sequence: a → b"],
        ["Parallel split: b → c, d", "Synchronisation: c, d → e"],
    )
    assert (score.as_json()["eff"], score.as_json()["cfru"]) == (1 / 3, 3)
