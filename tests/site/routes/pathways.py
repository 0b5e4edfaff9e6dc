from mining.engines.pathways.inference import infer
from mining.services.pathways import library
from tests.site.routes import EVERY_ROLE, PHYSICIAN, RESEARCHER, Expect
from tests.site.ward import MARKUP, marked_log

DESIGNERS = RESEARCHER | PHYSICIAN


def expectations(ward):
    run, pseudonym = ward.study("pathway").pk, ward.log.cases.first().pseudonym
    saved = library.create(actor=ward.physician, name=MARKUP, pathway=infer(marked_log(2)), note=MARKUP)
    checked = ward.study("conformance", pathway=saved.name, version=1).pk
    return {
        "pathway:new": Expect(RESEARCHER, [ward.log.pk]),
        "pathway:again": Expect(RESEARCHER, [run]),
        "pathway:results": Expect(EVERY_ROLE, [run]),
        "map:page": Expect(EVERY_ROLE, [checked]),
        "map:part": Expect(EVERY_ROLE, [run, "arrow-0"], shows_patients=True),
        "map:case": Expect(EVERY_ROLE, [checked, pseudonym], shows_patients=True),
        "map:compare": Expect(EVERY_ROLE, [run]),
        "map:export": Expect(EVERY_ROLE, [run, "svg"]),
        "map:save": Expect(DESIGNERS, [run]),
        "conformance:new": Expect(RESEARCHER, [ward.log.pk]),
        "conformance:again": Expect(RESEARCHER, [checked]),
        "conformance:results": Expect(EVERY_ROLE, [checked]),
        "conformance:patients": Expect(EVERY_ROLE, [checked], shows_patients=True),
        "conformance:export": Expect(EVERY_ROLE, [checked], shows_patients=True),
        "conformance:adopt": Expect(DESIGNERS, [checked, 0]),
        "library:list": Expect(EVERY_ROLE),
        "library:new": Expect(DESIGNERS),
        "library:page": Expect(EVERY_ROLE, [saved.pk]),
        "library:export": Expect(EVERY_ROLE, [saved.pk, 1, "svg"]),
        "library:simulate": Expect(EVERY_ROLE, [saved.pk, 1]),
        **{
            f"library:{name}": Expect(DESIGNERS, [saved.pk])
            for name in ("delete", "editor", "undo", "discard", "publish")
        },
    }
