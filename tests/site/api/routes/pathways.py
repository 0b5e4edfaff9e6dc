from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.document import to_document
from mining.engines.pathways.editor.editing import make_optional
from mining.pathways.services import library
from tests.site.api.routes import Call
from tests.site.routes import EVERY_ROLE
from tests.site.routes.pathways import DESIGNERS, longest_wait
from tests.site.ward import marked_log


def expectations(ward):
    run, pseudonym, pathway = ward.study("pathway").pk, ward.log.cases.first().pseudonym, infer(marked_log(2))
    saved = library.create(actor=ward.physician, name="Draft protocol", pathway=pathway)
    checked = ward.study("conformance", pathway=saved.name, version=1).pk
    library.edit(
        actor=ward.physician, saved=saved, revision=None, change=lambda old: make_optional(old, old.steps[0])
    )
    document, revision = {"document": to_document(pathway)}, {"revision": saved.revision}
    origin, end = longest_wait(ward)
    pair = {"step": origin, "other": end}
    return {
        "get pathways": Call(EVERY_ROLE),
        "post pathways": Call(DESIGNERS, [], {"name": "Another"} | document),
        "delete pathway": Call(DESIGNERS, [saved.pk]),
        "get pathway_names": Call(DESIGNERS, [saved.pk], {"log": ward.log.pk}),
        "post pathway_names": Call(
            DESIGNERS, [saved.pk], revision | {"names": {pathway.activities[0]: "New"}}, status=200
        ),
        "get map_score": Call(EVERY_ROLE, [run], {"pathway": saved.pk, "version": 1}),
        "get map_stages": Call(EVERY_ROLE, [run]),
        "get draft": Call(DESIGNERS, [saved.pk]),
        "put draft": Call(DESIGNERS, [saved.pk], revision | document),
        "post undo_edit": Call(DESIGNERS, [saved.pk], revision, status=200),
        "post discard_draft": Call(DESIGNERS, [saved.pk], revision, status=204),
        "get pathway_versions": Call(EVERY_ROLE, [saved.pk]),
        "post pathway_versions": Call(DESIGNERS, [saved.pk], revision),
        "get pathway_file": Call(EVERY_ROLE, [saved.pk, 1]),
        "get pathway_changes": Call(EVERY_ROLE, [saved.pk, 1], {"against": 1}),
        "get simulation": Call(EVERY_ROLE, [saved.pk, 1]),
        "get map_file": Call(EVERY_ROLE, [run]),
        "get map_parts": Call(EVERY_ROLE, [run]),
        "get map_patients": Call(EVERY_ROLE, [run, "variant-0"], shows_patients=True),
        "get map_route": Call(EVERY_ROLE, [checked, pseudonym], shows_patients=True),
        "post map_groups": Call(EVERY_ROLE, [run], {"by": "attribute:group"}, status=200, writes=False),
        "get waits": Call(EVERY_ROLE, [run]),
        "get wait_patients": Call(EVERY_ROLE, [run], {"origin": origin, "end": end}, shows_patients=True),
        "get milestones": Call(EVERY_ROLE, [checked]),
        "get step_orders": Call(EVERY_ROLE, [run], pair),
        "get order_patients": Call(EVERY_ROLE, [run], pair | {"order": "before"}, shows_patients=True),
        "get fits": Call(EVERY_ROLE, [checked], shows_patients=True),
        "post adoption": Call(DESIGNERS, [checked, 0], status=200),
    }
