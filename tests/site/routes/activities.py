from dataclasses import replace

from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.activities.settings import ActivitySettings, Group
from mining.engines.logs.event_log import TextColumn
from tests.site.routes import ADMIN, EVERY_ROLE, Expect, form_page
from tests.site.ward import MARKUP, PRIVATE, marked_log


def expectations(ward):
    marked = marked_log()
    units = TextColumn.of([f"{PRIVATE} {MARKUP} {number % 3}" for number in range(marked.event_count)])
    first, second, third = marked.activity.names[:3]
    settings = ActivitySettings(
        column="unit",
        groups=(
            Group(name=f"Both {MARKUP}", activities=(first, second), repeats="day", result_from=(first,)),
            Group(name=f"Unit {MARKUP}", values=(units.names[0],)),
        ),
        stay_ends=(third,),
        outcomes={third: "other"},
        key_steps=(f"Both {MARKUP}",),
        ranges={name: {"high": 1} for name in marked.activity.names},
        reasons={"groups": f"{PRIVATE} {MARKUP}"},
    )
    log = ward.hospital.datasets.create(kind="log", name=f"Log {MARKUP}")
    store_log(log, replace(marked, event_attributes={"unit": units}), {"activities": settings.as_json()})
    return {
        "log:activities": Expect(EVERY_ROLE, [log.pk]),
        "log:edit_activities": form_page(
            ADMIN, [log.pk], {"version": 1, "draft": "{}", "action": "save"}, get=302
        ),
        "log:export_activities": Expect(ADMIN, [log.pk]),
    }
