"""Asks every page and API route about some runs, whatever routes there are by now."""

from itertools import product

from django.urls import URLResolver, get_resolver, reverse

from mining.studies.services.kinds import STUDY_KINDS
from tests.site.api.client import Api
from tests.site.database import undone
from tests.site.leaks import all_text
from tests.site.ward import client_of

_FIXED = {"extension": ["csv", "xes", "json"], "name": ["step-2"], "kind": ["log"]}
# Without these, a route refuses the request before it looks for its run.
_PAIR = {"step": "a", "other": "b", "order": "before"}
_QUERIES = {
    "api:step_orders": _PAIR,
    "api:order_patients": _PAIR,
    "api:map_score": {"pathway": 1, "version": 1},
}
_without_get = set()


def _routes(patterns, namespace="", outer=()):
    for pattern in patterns:
        arguments = (*outer, *pattern.pattern.regex.groupindex)
        if isinstance(pattern, URLResolver):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from _routes(pattern.url_patterns, inner, arguments)
        else:
            yield f"{namespace}{pattern.name}", str(pattern.pattern), arguments


def addresses(member, runs, case, cohorts=(), **others):
    """The name and the address of each route, with the run that it is about if any.

    The pages of a kind of study are left out for the runs of other kinds.
    """
    log, by_key = [case.dataset_id], {run.pk: run for run in runs}
    ids = {"runs": by_key, "studies": {run.study_id for run in runs}, "datasets": log, "logs": log}
    ids["cohorts"] = [cohort.pk for cohort in cohorts]
    given = _FIXED | {"hospital": [member.hospital_id], "dataset": log, "pseudonym": [case.pseudonym]}
    given |= {"run": by_key, "cohort": ids["cohorts"], "job": [run.job_id for run in runs]} | others
    for route, pattern, arguments in _routes(get_resolver().url_patterns):
        is_api, of = route.startswith("api:"), pattern.partition("/")[0]
        if route in ("api:schema", "api:docs") or not (is_api or "hospital" in arguments):
            continue
        offered = given | {"id": ids.get(of, [])}
        for values in product(*(offered.get(argument, [1]) for argument in arguments)):
            asked = dict(zip(arguments, values, strict=True))
            run = by_key.get(asked.get("id") if is_api and of == "runs" else asked.get("run"))
            namespace = route.partition(":")[0]
            if not (run and namespace in STUDY_KINDS and namespace != run.study.kind):
                yield route, reverse(route, kwargs=asked, query=_QUERIES.get(route)), run


def answers(member, runs, case, cohorts=(), only_of_runs=False):
    """The address, the run that it is about if any, the status and the text of each answer to a GET.

    A route that refuses the method is asked once, whatever its arguments.
    """
    pages, api = client_of(member), Api(member).client
    for route, address, run in addresses(member, runs, case, cohorts):
        if route in _without_get or (only_of_runs and not run):
            continue
        with undone():
            response = (api if route.startswith("api:") else pages).get(address)
            text = all_text(response)
        if response.status_code == 405:
            _without_get.add(route)
        yield address, run, response.status_code, text
