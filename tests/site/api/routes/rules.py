from mining.engines.criteria.base import parse_criterion
from mining.models.review import ReviewRule
from mining.review.services import rules
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN
from tests.site.untidy import run_with_an_error


def expectations(ward):
    editors, log, busy = ADMIN | PHYSICIAN, ward.log, {"kind": "count", "minimum": 2}
    rule = rules.save(
        actor=ward.admin, rule=ReviewRule(dataset=log), name="Busy", criteria=[parse_criterion(busy)]
    )
    body = {"name": "Another", "criteria": [busy]}
    run, key = run_with_an_error(ward)
    return {
        "get recording_errors": Call(EVERY_ROLE, [run.pk]),
        "get cases_with_error": Call(EVERY_ROLE, [run.pk, key], shows_patients=True),
        "get rules": Call(EVERY_ROLE, [log.pk]),
        "post rules": Call(editors, [log.pk], body),
        "get rule": Call(EVERY_ROLE, [rule.pk]),
        "put rule": Call(editors, [rule.pk], body),
        "delete rule": Call(editors, [rule.pk]),
    }
