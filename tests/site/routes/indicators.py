from mining.engines.indicators.definition import Indicator
from mining.indicators.services import indicators
from mining.models.indicators import SavedIndicator
from tests.site.routes import EVERY_ROLE, Expect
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
    pk = indicator_of(ward).pk
    return {
        "indicator:list": Expect(EVERY_ROLE),
        "indicator:page": Expect(EVERY_ROLE, [pk]),
    }
