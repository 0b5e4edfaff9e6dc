from mining.engines.pathways.document import to_document
from tests.engines.pathways.reference import log_of, pathway_of
from tests.site.api.client import Api
from tests.site.ward import Ward, run_jobs


def test_the_design_loop_runs_through_the_api(ward):
    api, dataset = Api(ward.researcher), ward.add_log(log_of("a b", "a x b", "a x b"))
    saved = api("post", "pathways", body={"name": "P", "document": to_document(pathway_of("start > a"))})
    draft = api("get", "draft", saved["id"])
    assert (saved["latest_version"], "Nothing follows a" in draft["problems"][0]) == (None, True)
    document = to_document(pathway_of("start > a; a > b; b > end"))
    draft = api("put", "draft", saved["id"], body={"revision": draft["revision"], "document": document})
    api("post", "pathway_versions", saved["id"], body={"revision": draft["revision"]})

    run = ward.study("conformance", dataset, pathway="P", version=1)
    fits = api("get", "fits", run.pk, show=0)["results"]
    assert [fit["deviations"] for fit in fits] == [["Extra x after a"]] * 2
    assert api("get", "map_route", run.pk, fits[0]["pseudonym"])["steps"] == ["step-2", None, "step-3"]
    assert "Step: x" in api("post", "adoption", run.pk, 0)["changes"]["added"]
    assert api.send("post", "map_groups", run.pk, body={"by": "period:year"}).status_code == 400


def test_a_study_cannot_use_another_hospitals_pathway(ward):
    document = to_document(pathway_of("start > a; a > end"))
    Api(Ward("Other").physician)("post", "pathways", body={"name": "Theirs", "document": document})
    run = ward.start("conformance", pathway="Theirs", version=1)
    run_jobs()
    run.job.refresh_from_db()
    assert "has no version 1 of a pathway called “Theirs”" in run.job.error
