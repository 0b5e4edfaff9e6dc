from django.core.files.uploadedfile import SimpleUploadedFile

from careweb.accounts import links
from tests.site.api.routes import Call
from tests.site.routes import ADMIN, EVERY_ROLE, PHYSICIAN, RESEARCHER
from tests.site.routes.core import put_in_state
from tests.site.routes.ops import finished_erasure
from tests.site.ward import IDENTIFIER, MARKED_SHEET


def expectations(ward):
    log, person, rows = (
        ward.log.pk,
        ward.physician.pk,
        f"case,activity,time\n{IDENTIFIER},Triage,2024-01-01\n",
    )
    links.invite(actor=ward.admin, email="invited@test.example", roles=["physician"])
    upload, run = ward.upload(rows).pk, ward.study("anomaly")
    sheet, of_sheet = ward.upload(MARKED_SHEET).pk, ward.import_tables(MARKED_SHEET).pk
    asked = {"criteria": [{"kind": "count", "minimum": 1}]}
    return {
        "get hospitals": Call(EVERY_ROLE),
        "patch hospital": Call(ADMIN, [ward.hospital.pk], {"name": "Renamed"}),
        "get members": Call(ADMIN | PHYSICIAN),
        "put member": Call(
            ADMIN,
            [person],
            {"roles": ["physician"]},
            status=204,
            prepare=lambda _: ward.hospital.members.filter(pk=person).update(roles=["admin", "physician"]),
        ),
        "delete member": Call(ADMIN, [person]),
        "get invitations": Call(ADMIN),
        "delete invitation": Call(ADMIN, [links.invitations_to(ward.hospital).get().pk]),
        "post erasures": Call(ADMIN, [], {"identifier": f"{IDENTIFIER}-2"}, foreign_body=True, status=202),
        "post readmit": Call(
            ADMIN,
            [],
            {"identifier": "Erased"},
            status=204,
            prepare=lambda _: ward.hospital.erased_patients.create(
                pseudonym=ward.hospital.pseudonym("Erased")
            ),
        ),
        "get erasure": Call(ADMIN, [finished_erasure(ward).pk]),
        "delete token": Call(EVERY_ROLE),
        "get audit": Call(ADMIN),
        "get upload_kinds": Call(EVERY_ROLE),
        "post uploads": Call(
            ADMIN, [], {"file": SimpleUploadedFile("a.csv", rows.encode()), "dataset": log}, foreign_body=True
        ),
        "get upload": Call(ADMIN, [upload]),
        "delete upload": Call(ADMIN, [upload]),
        "post preview": Call(ADMIN, [upload], {}, status=202),
        "post import": Call(ADMIN, [upload], {}, status=202),
        "put upload_recipe": Call(ADMIN, [sheet], {"recipe": None}, status=202),
        "post try_recipe": Call(ADMIN, [sheet], {}, shows_patients=True, status=200, writes=False),
        "get log_recipe": Call(ADMIN, [of_sheet]),
        "get datasets": Call(EVERY_ROLE),
        "get dataset": Call(EVERY_ROLE, [log]),
        "patch dataset": Call(ADMIN, [log], {"name": "Renamed"}),
        "delete dataset": Call(ADMIN, [log]),
        "get figures": Call(EVERY_ROLE, [log]),
        "get cases": Call(EVERY_ROLE, [log], shows_patients=True),
        "post search_cases": Call(EVERY_ROLE, [log], asked, shows_patients=True, status=200, writes=False),
        "post find_case": Call(
            ADMIN | PHYSICIAN,
            [log],
            {"identifier": f"{IDENTIFIER}-1"},
            shows_patients=True,
            status=200,
            writes=False,
        ),
        "get case": Call(EVERY_ROLE, [log, ward.log.cases.first().pseudonym], shows_patients=True),
        "get study_kinds": Call(EVERY_ROLE),
        "get studies": Call(EVERY_ROLE),
        "post studies": Call(RESEARCHER, [], {"dataset": log, "kind": "anomaly"}, foreign_body=True),
        "get refresh": Call(ADMIN, [log]),
        "put refresh": Call(ADMIN, [log], {"studies": [run.study_id]}),
        "get study": Call(EVERY_ROLE, [run.study_id]),
        "delete study": Call(RESEARCHER, [run.study_id]),
        "get runs": Call(EVERY_ROLE, [run.study_id]),
        "post runs": Call(RESEARCHER, [run.study_id], {"parameters": {"seed": 2}}),
        "get run": Call(EVERY_ROLE, [run.pk]),
        "post cancel": Call(RESEARCHER, [run.pk], status=200, prepare=put_in_state(run, "queued")),
        "post retry": Call(RESEARCHER, [run.pk], status=200, prepare=put_in_state(run, "failed")),
        "get results": Call(EVERY_ROLE, [run.pk]),
        "get scores": Call(EVERY_ROLE, [run.pk], shows_patients=True),
        "post search_scores": Call(
            EVERY_ROLE, [run.pk], asked, shows_patients=True, status=200, writes=False
        ),
        "get reasons": Call(EVERY_ROLE, [run.pk]),
        "get clusters": Call(EVERY_ROLE, [run.pk], shows_patients=True),
        "get threshold": Call(EVERY_ROLE, [run.pk]),
        "put threshold": Call(RESEARCHER, [run.pk], {"flagged": 5}),
        "get report": Call(EVERY_ROLE, [run.pk]),
    }
