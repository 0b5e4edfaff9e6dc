from mining.engines.criteria.base import parse_criterion
from mining.models.review import ReviewRule
from mining.review.services import rules
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN


def expectations(ward):
    editors, log, busy = ADMIN | PHYSICIAN, ward.log, {"kind": "count", "minimum": 2}
    rule = rules.save(
        actor=ward.admin, rule=ReviewRule(dataset=log), name="Busy", criteria=[parse_criterion(busy)]
    )
    body = {"name": "Another", "criteria": [busy]}
    return {
        "get rules": Call(EVERY_ROLE, [log.pk]),
        "post rules": Call(editors, [log.pk], body),
        "get rule": Call(EVERY_ROLE, [rule.pk]),
        "put rule": Call(editors, [rule.pk], body),
        "delete rule": Call(editors, [rule.pk]),
    }
