"""A guard cannot be judged on results that are withheld, and asking must not tell what they are."""

from importlib import import_module

import pytest
from django.apps import apps

from careweb.errors import Refusal
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.free_text import HIDDEN
from mining.engines.pathways.model import END, START, Guard, Node, Pathway, Transition, TransitionSource
from mining.engines.pathways.soundness import check_soundness
from mining.engines.time_units import HOUR
from mining.pathways.results.runs import PathwayResults
from mining.pathways.services import conformance, free_text, library
from tests.site.ward import client_of, run_jobs

RARE = "Candida auris"


def log_with(result, note=""):
    def case(result):
        return [Event("Culture", 0, result=result), Event("Treat", HOUR, result=note)]

    return EventLog.of({"rare": case(result)} | {str(number): case("E. coli") for number in range(6)})


def checked(ward, dataset, named):
    guard = Guard(frozenset(["E. coli", named]))
    steps = [(TransitionSource(START), 2), (TransitionSource(2, guard), 3), (TransitionSource(3), END)]
    steps.append((TransitionSource(2), END))  # Any other result needs a way on.
    pathway = Pathway(
        (Node(), Node(), Node("Culture"), Node("Treat")),
        tuple(Transition((source,), (target,)) for source, target in steps),
    )
    name = f"Pathway {ward.hospital.jobs.count()}"
    library.create(actor=ward.researcher, name=name, pathway=pathway)
    run = ward.start("conformance", dataset, pathway=name, version=1)
    run_jobs()
    run.refresh_from_db()
    return run


def test_a_guard_on_withheld_text_is_refused_whether_or_not_it_occurs(ward):
    errors = {checked(ward, ward.add_log(log_with(it), it), RARE).job.error for it in (RARE, "Other yeast")}
    assert len(errors) == 1 and f"“{RARE}” of “Culture”" in errors.pop()


def test_it_is_judged_once_the_text_is_shared(ward):
    dataset = ward.add_log(log_with(RARE))
    dataset.shared_free_text = ["result"]
    dataset.save()
    assert checked(ward, dataset, RARE).summary["fit"] == 7


def test_guards_that_withheld_text_cannot_meet_are_judged(ward):
    assert checked(ward, ward.add_log(log_with(RARE)), "negative").summary["fit"] == 6
    of_another_step = ward.add_log(
        log_with("E. coli", note="A long note on how the treatment went, and who saw it")
    )
    assert checked(ward, of_another_step, RARE).summary["fit"] == 7


def shared(ward, log):
    dataset = ward.add_log(log)
    dataset.shared_free_text = ["result"]
    dataset.save()
    return dataset


def save(ward, log):
    run = ward.study("pathway", shared(ward, log))
    return client_of(ward.physician).post(ward.url("map:save", run.pk), {"name": "New"})


def test_shared_text_is_not_saved_among_a_steps_results(ward):
    save(ward, log_with(RARE))
    nodes = library.published(ward.hospital.pathways.get()).nodes
    assert [it.results for it in nodes if it.activity == "Culture"] == [{"E. coli": 6, HIDDEN: 1}]


def branching_log():
    ways = [("E. coli", "Treat")] * 30 + [("negative", "Home")] * 30 + [(RARE, "Treat")] * 4
    cases = {str(at): [Event("Culture", 0, result=it), Event(to, HOUR)] for at, (it, to) in enumerate(ways)}
    return EventLog.of(cases)


def test_a_branch_on_shared_text_is_not_saved(ward):
    assert "would quote free text" in save(ward, branching_log()).text
    assert not ward.hospital.pathways.exists()


def test_shared_text_is_not_adopted_into_a_guard(ward):
    run = checked(ward, shared(ward, log_with(RARE)), "Typed by hand")
    with pytest.raises(Refusal, match="would quote free text"):
        conformance.adopt(actor=ward.physician, run=run, place=0)
    assert not ward.hospital.pathways.get().drafts


def test_a_typed_guard_does_not_stand_in_the_way_of_adopting(ward):
    run = checked(ward, shared(ward, log_with("positive", note=RARE)), "Typed by hand")
    draft = str(library.draft_of(conformance.adopt(actor=ward.physician, run=run, place=0)))
    assert "positive" in draft and "Typed by hand" in draft


def upgrade():
    import_module("mining.migrations.0038_free_text_out_of_pathways").hide_free_text(apps, None)


@pytest.mark.parametrize("keeps_log", [True, False])
def test_an_upgrade_hides_the_text_that_was_saved_from_a_run_but_not_what_was_typed(ward, keeps_log):
    run = ward.study("pathway", dataset := shared(ward, branching_log()))
    pathway = PathwayResults(run).map().pathway
    inferred = library.create(actor=ward.physician, name="Old", pathway=pathway, note=f"Inferred in {run}")
    typed = library.create(actor=ward.physician, name="Typed", pathway=pathway, note="Imported")
    if not keeps_log:
        dataset.delete()
    upgrade()
    after = library.published(inferred)
    assert RARE not in str(after) and check_soundness(after).is_sound
    assert [it.results for it in after.nodes if it.results] == [{"E. coli": 30, "negative": 30, HIDDEN: 4}]
    assert RARE in str(library.published(typed))


def test_an_upgrade_hides_the_text_that_was_adopted(ward, monkeypatch):
    run = checked(ward, shared(ward, log_with(RARE)), "Typed by hand")
    monkeypatch.setattr(free_text, "for_library", lambda run, pathway, known: pathway)  # As 0.1.0 did.
    saved = conformance.adopt(actor=ward.physician, run=run, place=0)
    assert RARE in str(saved.drafts)
    upgrade()
    saved.refresh_from_db()
    assert RARE not in str(saved.drafts) and "Typed by hand" in str(saved.drafts)


@pytest.mark.parametrize("text", ["Same strain as in 4471923", "Grown on 12/03/2024", "4471923"])
def test_an_upgrade_hides_an_adopted_identifier_or_date_though_its_run_is_gone(ward, monkeypatch, text):
    ward.add_log(EventLog.of({"4471923": [Event("Culture", 0)]}), "Another log")
    run = checked(ward, shared(ward, log_with(text)), "Typed by hand")
    monkeypatch.setattr(free_text, "for_library", lambda run, pathway, known: pathway)
    saved = conformance.adopt(actor=ward.physician, run=run, place=0)
    assert text in str(saved.drafts)
    run.study.dataset.delete()
    upgrade()
    saved.refresh_from_db()
    assert text not in str(saved.drafts) and "Typed by hand" in str(saved.drafts)
