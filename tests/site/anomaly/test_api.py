import pytest

from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY
from tests.site.api.client import Api
from tests.site.ward import run_jobs


@pytest.mark.parametrize("on_cohort", [False, True])
def test_scores_take_every_filter_that_cases_do(ward, on_cohort):
    api, log = Api(ward.researcher), ward.log.pk
    cohort, wider = (
        api("post", "cohorts", log, body={"name": str(days), "definition": {"most_days": days}})["id"]
        for days in (ward.log.version.summary["stay"]["median"] / DAY, 1000)
    )
    body = {"dataset": log, "kind": "anomaly", "parameters": {"compare": "never"}}
    run = api("post", "studies", body=body | {"cohort": wider if on_cohort else None})["id"]
    run_jobs()
    rarest = ward.log.version.summary["activities"][-1][0]
    for query in ({"cohort": cohort}, {"flaw": "placeholders"}, {"activity": rarest}):
        scores, cases = (
            {row["pseudonym"] for row in api("get", *route, **query)["results"]}
            for route in (("scores", run), ("cases", log))
        )
        assert scores == cases
        assert len(cases) < 60
    for flagged in ("true", "false"):
        page = api("get", "scores", run, flagged=flagged)
        assert [row["flagged"] for row in page["results"]] == [flagged == "true"] * page["count"]


def test_a_study_flags_a_twentieth_unless_it_asks_for_strong_deviations(ward):
    api, log = Api(ward.researcher), ward.add_log(surgical_log(100, 2))
    flagged = []
    for given in ({}, {"share": None}):
        body = {"dataset": log.pk, "kind": "anomaly", "parameters": given | {"compare": "never"}}
        run = api("post", "studies", body=body)["id"]
        run_jobs()
        flagged.append(api("get", "scores", run, flagged=True)["count"])
    strong = sum(it["priority"] >= 8 for it in api("get", "scores", run)["results"])
    assert flagged == [5, strong] and strong != 5
