from dataclasses import replace
from datetime import date

from mining.cases.services import saved
from mining.datasets.services import datasets
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.logs.event_log import TextColumn
from mining.models.datasets import Cohort
from tests.site.html_forms import form_with
from tests.site.routes import ADMIN, EVERY_ROLE, Expect, action, form_page
from tests.site.ward import MARKUP, PRIVATE, YEAR, client_of, marked_log


def misspell(dataset):
    log = marked_log()
    names = [log.activity[event] for event in range(log.event_count)]
    names[0] = names[0].upper()
    store_log(dataset, replace(log, activity=TextColumn.of(names)), {})
    return {"version": dataset.current_id, "spelling": 0}


def timeline_of(ward, member):
    page = client_of(member).get(ward.url("case:page", ward.log.pk, ward.log.cases.first().pseudonym))
    return {"signed": form_with(page, "Data (CSV) of Timeline").values["signed"]}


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
        "cohort:new": form_page(EVERY_ROLE, [log.pk], {"name": "Everyone"}),
        "criteria:row": Expect(EVERY_ROLE, [log.pk]),
        "criteria:suggestions": Expect(EVERY_ROLE, [log.pk]),
        "cohort:page": Expect(EVERY_ROLE, [cohort.pk]),
        "cohort:change": form_page(EVERY_ROLE, [cohort.pk], {"name": "Renamed"}),
        "cohort:delete": action(EVERY_ROLE, [cohort.pk]),
        "cohort:export": Expect(EVERY_ROLE, [cohort.pk, "xes"], shows_patients=True),
        "case:export": Expect(EVERY_ROLE, [log.pk, "csv"], shows_patients=True),
        "log:quality": Expect(EVERY_ROLE, [log.pk]),
        "timeline_data": action(
            EVERY_ROLE, post=200, writes=False, prepare=lambda member: timeline_of(ward, member)
        ),
        "log:merge": action(ADMIN, [log.pk], prepare=lambda _: misspell(log)),
    }
