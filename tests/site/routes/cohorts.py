from dataclasses import replace
from datetime import date

from mining.engines.logs.cohorts import Condition, Definition
from mining.engines.logs.event_log import TextColumn
from mining.models.datasets import Cohort
from mining.services import datasets
from mining.services.cohorts import saved
from tests.site.routes import ADMIN, EVERY_ROLE, Expect
from tests.site.ward import MARKUP, PRIVATE, YEAR, marked_log


def expectations(ward):
    # So that a hospital which has used every feature has runs that were given free text.
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_free_text=["result", "resource"])
    marked = marked_log()
    notes = TextColumn.of([f"{PRIVATE} {MARKUP} {number}" for number in range(marked.event_count)])
    log = ward.add_log(replace(marked, event_attributes={"note": notes}), f"Log {MARKUP}", shared=["group"])
    first, second = marked.activity.names[:2]
    definition = Definition(
        first_day=date(YEAR, 1, 1),
        conditions=[Condition(name="group", values=[f"{MARKUP} 0"])],
        lacks=[MARKUP],
        new_names={first: MARKUP},
        ignored=[second],
    )
    cohort = saved.save_cohort(
        actor=ward.researcher, cohort=Cohort(dataset=log), name=MARKUP, definition=definition
    )
    return {
        "cohort:list": Expect(EVERY_ROLE, [log.pk]),
        "cohort:new": Expect(EVERY_ROLE, [log.pk]),
        "cohort:page": Expect(EVERY_ROLE, [cohort.pk]),
        "cohort:change": Expect(EVERY_ROLE, [cohort.pk]),
        "cohort:delete": Expect(EVERY_ROLE, [cohort.pk]),
        "cohort:export": Expect(EVERY_ROLE, [cohort.pk, "xes"], shows_patients=True),
        "log:export": Expect(EVERY_ROLE, [log.pk, "csv"], shows_patients=True),
        "log:quality": Expect(EVERY_ROLE, [log.pk]),
        "timeline_data": Expect(EVERY_ROLE),
        "log:merge": Expect(ADMIN, [log.pk]),
    }
