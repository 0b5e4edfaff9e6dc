from mining.engines.criteria.cohorts import Definition
from mining.models.review import ReviewRule
from mining.review.services import rules
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN, Expect, action, form_page
from tests.site.untidy import run_with_an_error
from tests.site.ward import MARKUP


def expectations(ward):
    editors, log = ADMIN | PHYSICIAN, ward.log
    criteria = Definition(has_all=log.version.vocabulary.activities[:1]).all_criteria
    rule = rules.save(actor=ward.admin, rule=ReviewRule(dataset=log), name=MARKUP, criteria=criteria)
    row = {"criteria": "new", "criteria-new-kind": "count", "criteria-new-minimum": "2"}
    run, key = run_with_an_error(ward)
    return {
        "review:recording_errors": Expect(EVERY_ROLE, [run.pk, key], shows_patients=True),
        "rule:list": Expect(EVERY_ROLE, [log.pk]),
        "rule:new": form_page(editors, [log.pk], {"name": "Busy"} | row),
        "rule:change": form_page(editors, [rule.pk], {"name": "Renamed"}),
        "rule:delete": action(editors, [rule.pk]),
    }
