from mining.engines.indicators.definition import Indicator
from mining.indicators.services import indicators
from mining.models.indicators import SavedIndicator
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN, Expect, action, form_page
from tests.site.ward import MARKUP


def indicator_of(ward, name=MARKUP):
    """The ward's indicator of this name, which is made if there is none."""
    if found := ward.log.indicators.filter(name=name).first():
        return found
    first, second = ({"activities": [it]} for it in ward.log.version.vocabulary.activities[:2])
    measure = {"kind": "in_time", "after": first, "then": second, "within": 1}
    definition = Indicator.checked({"measure": measure, "target": 0.8})
    indicator = SavedIndicator(dataset=ward.log)
    return indicators.save(actor=ward.admin, indicator=indicator, name=name, definition=definition)


def expectations(ward):
    pk, log, named = indicator_of(ward).pk, ward.log.pk, ADMIN | PHYSICIAN
    return {
        "indicator:list": Expect(EVERY_ROLE),
        "indicator:page": Expect(EVERY_ROLE, [pk]),
        "indicator:of_log": Expect(EVERY_ROLE, [log]),
        "indicator:new": form_page(EVERY_ROLE, [log], {"kind": "stay"}),
        "indicator:change": form_page(EVERY_ROLE, [pk], {"name": "Renamed"}),
        "indicator:accept": action(EVERY_ROLE, [log], {"names": "Length of stay"}),
        "indicator:from_limit": action(EVERY_ROLE, [], {"limit": "None such"}, post=409, writes=False),
        "indicator:delete": action(EVERY_ROLE, [pk]),
        "indicator:mark": action(named, [pk], {"day": "1987-06-01", "note": MARKUP}),
        "indicator:patients": Expect(named, [pk], shows_patients=True),
        "indicator:export": Expect(named, [pk], shows_patients=True),
        "indicator:send": action(named, [pk], {"count": 5}),
    }
