from mining.cases.services import saved
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Cohort
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE


def expectations(ward):
    log, body = ward.log.pk, {"name": "Short", "definition": {"most_days": 3}}
    cohort = saved.save_cohort(
        actor=ward.admin, cohort=Cohort(dataset=ward.log), name="All", definition=Definition()
    ).pk
    return {
        "get cohorts": Call(EVERY_ROLE, [log]),
        "post cohorts": Call(EVERY_ROLE, [log], body),
        "post count_cohort": Call(EVERY_ROLE, [log], body, status=200, writes=False),
        "get cohort": Call(EVERY_ROLE, [cohort]),
        "put cohort": Call(EVERY_ROLE, [cohort], body),
        "delete cohort": Call(EVERY_ROLE, [cohort]),
        "get versions": Call(ADMIN, [log]),
        "post restore_version": Call(ADMIN, [log, 1], status=200),
        "get quality": Call(EVERY_ROLE, [log]),
        "post merge_names": Call(ADMIN, [log], {"names": {"a": "b"}}, status=202),
        "get export_log": Call(EVERY_ROLE, [log], shows_patients=True),
    }
