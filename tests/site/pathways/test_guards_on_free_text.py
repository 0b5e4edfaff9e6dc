"""A guard cannot be judged on results that are withheld, and asking must not tell what they are."""

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.model import END, START, Guard, Node, Pathway, Transition, TransitionSource
from mining.engines.time_units import HOUR
from mining.pathways.services import library
from tests.site.ward import run_jobs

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
