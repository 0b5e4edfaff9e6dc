from dataclasses import replace

from mining.datasets.services.logs.columns import VersionCases
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.editor.editing import make_optional
from mining.engines.pathways.model import TimeLimit
from mining.engines.pathways.names import renamed
from mining.engines.pathways.timing.milestones import Order
from mining.engines.time_units import MINUTE
from mining.pathways.services import library
from mining.pathways.services.timing import Timing
from tests.site.routes import EVERY_ROLE, PHYSICIAN, RESEARCHER, Expect, action, form_page
from tests.site.ward import MARKUP, marked_log

DESIGNERS = RESEARCHER | PHYSICIAN


def longest_wait(ward):
    return next(
        (it.origin, it.end) for it in Timing(VersionCases(ward.log.version)).waits if it.origin != it.end
    )


def expectations(ward):
    run, pseudonym = ward.study("pathway").pk, ward.log.cases.first().pseudonym
    pathway, (first, *_, last) = infer(marked_log(2)), marked_log(2).events(0)
    pathway = replace(pathway, limits=(TimeLimit(first.activity, last.activity, MINUTE),))
    saved = library.create(actor=ward.physician, name=MARKUP, pathway=pathway, note=MARKUP)
    checked = ward.study("conformance", pathway=saved.name, version=1).pk
    longest = [ward.log.version.vocabulary.activities.index(name) for name in longest_wait(ward)]

    respelled = renamed(
        library.draft_of(saved), {name: name.upper() for name in library.draft_of(saved).activities}
    )
    misspelled = library.create(
        actor=ward.physician, name="Capitals", pathway=respelled, import_notes=[MARKUP]
    )

    def edit(member):
        library.edit(
            actor=member, saved=saved, revision=None, change=lambda old: make_optional(old, old.steps[0])
        )
        return {"revision": saved.revision}

    return {
        "pathway:new": form_page(RESEARCHER, [ward.log.pk]),
        "pathway:again": form_page(RESEARCHER, [run]),
        "pathway:results": Expect(EVERY_ROLE, [run]),
        "map:page": Expect(EVERY_ROLE, [checked]),
        "map:part": Expect(EVERY_ROLE, [run, "arrow-0"], shows_patients=True),
        "map:case": Expect(EVERY_ROLE, [checked, pseudonym], shows_patients=True),
        "map:compare": Expect(EVERY_ROLE, [run]),
        "map:export": Expect(EVERY_ROLE, [run, "svg"]),
        "map:save": form_page(DESIGNERS, [run], {"name": "As found"}),
        "timing:waits": Expect(EVERY_ROLE, [run]),
        "timing:wait": Expect(EVERY_ROLE, [run, *longest], shows_patients=True),
        "timing:milestones": Expect(EVERY_ROLE, [checked]),
        "timing:milestone": Expect(EVERY_ROLE, [run, longest[0]], shows_patients=True),
        "timing:order": Expect(EVERY_ROLE, [run, *longest, Order.BEFORE.value], shows_patients=True),
        "conformance:new": form_page(RESEARCHER, [ward.log.pk]),
        "conformance:again": form_page(RESEARCHER, [checked]),
        "conformance:results": Expect(EVERY_ROLE, [checked]),
        "conformance:patients": Expect(EVERY_ROLE, [checked], shows_patients=True),
        "conformance:limit": Expect(EVERY_ROLE, [checked, 0], shows_patients=True),
        "conformance:export": Expect(EVERY_ROLE, [checked], shows_patients=True),
        "conformance:adopt": action(DESIGNERS, [checked, 1]),
        "scoring:score": Expect(EVERY_ROLE, [run]),
        "scoring:stages": Expect(EVERY_ROLE, [run]),
        "library:names": form_page(DESIGNERS, [misspelled.pk]),
        "library:list": Expect(EVERY_ROLE),
        "library:new": form_page(DESIGNERS, body={"name": "Another"}),
        "library:page": Expect(EVERY_ROLE, [saved.pk]),
        "library:export": Expect(EVERY_ROLE, [saved.pk, 1, "svg"]),
        "library:simulate": action(
            EVERY_ROLE, [saved.pk, 1], {"cases": 5, "seed": 1}, post=200, writes=False
        ),
        "library:delete": action(DESIGNERS, [saved.pk]),
        "library:editor": form_page(
            DESIGNERS, [saved.pk], {"limit-after": library.draft_of(saved).activities[1]}
        ),
        **{
            f"library:{name}": action(DESIGNERS, [saved.pk], prepare=edit)
            for name in ("undo", "discard", "publish")
        },
    }
