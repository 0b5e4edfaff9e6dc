from tests.site.routes import EVERY_ROLE, RESEARCHER, Expect, action, form_page


def expectations(ward):
    run = ward.study("anomaly").pk
    return {
        "anomaly:new": form_page(RESEARCHER, [ward.log.pk]),
        "anomaly:again": form_page(RESEARCHER, [run]),
        "anomaly:results": Expect(EVERY_ROLE, [run], shows_patients=True),
        "anomaly:export": Expect(EVERY_ROLE, [run], shows_patients=True),
        "anomaly:threshold": action(RESEARCHER, [run], {"count": 7}),
        "anomaly:case": Expect(EVERY_ROLE, [run, ward.log.cases.first().pseudonym], shows_patients=True),
        "anomaly:clusters": Expect(EVERY_ROLE, [run], shows_patients=True),
        "anomaly:reasons": Expect(EVERY_ROLE, [run], shows_patients=True),
        "anomaly:methods": Expect(EVERY_ROLE, [run], shows_patients=True),
        "labels:sweeps": Expect(EVERY_ROLE, [run]),
    }
