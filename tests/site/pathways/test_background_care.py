from benchmarks.shapes import dates_only, many_activities, overlapping
from mining.pathways.results.runs import map_results
from mining.pathways.services import library
from tests.site.ward import client_of


def test_a_saved_pathway_keeps_its_background_care_and_checks_another_log(ward):
    log, client = overlapping(900), client_of(ward.researcher)
    run = ward.study("pathway", ward.add_log(log))
    assert run.headline == (
        "A pathway of 5 steps is followed by 100% of patients. "
        "Background care, in no usual order, is 88.9% of events."
    )
    page = client.get(ward.url("pathway:results", run.pk))
    assert "beside 800 of background care" in page.text
    assert "Background care, from Cannula" in page.context["drawing"]
    assert run.results.summary.variant_count == 1
    library.create(actor=ward.researcher, name="Ward", pathway=map_results(run).map().pathway)
    checked = ward.study("conformance", run.study.dataset, pathway="Ward", version=1)
    assert checked.headline.startswith("20 of 20 (100%) patients followed")
    assert "Heparin infusion" in client.get(ward.url("conformance:results", checked.pk)).text


def test_times_and_variants_of_a_log_of_dates_are_about_its_steps(ward):
    run, client = ward.study("pathway", ward.add_log(dates_only(9000))), client_of(ward.researcher)
    steps = ["Admission", "Operation", "Wound review", "Discharge"]
    page = client.get(ward.url("timing:milestones", run.pk))
    assert [it.name for it, *_ in page.context["milestones"]] == steps
    assert "Item" not in str(client.get(ward.url("timing:waits", run.pk)).context["timing"].waits)
    # In a stay of three days, Wound review and Discharge share a date.
    assert sorted(it.activities for it in run.results.summary.variants) == [[steps[0], steps[-1]], steps]


def test_studies_of_a_log_with_no_order_say_so(ward):
    dataset, client = ward.add_log(many_activities(1000, ordered=False)), client_of(ward.researcher)
    for kind, said in (("pathway", "no pathway to follow"), ("log_patterns", "No usual sequence")):
        run = ward.study(kind, dataset)
        assert said in run.headline
        assert said in client.get(ward.url(f"{kind}:results", run.pk)).text
