from careweb.accounts import links
from tests.site.routes import ADMIN, EVERY_ROLE, RESEARCHER, Expect
from tests.site.ward import IDENTIFIER


def expectations(ward):
    log, person = ward.log.pk, ward.physician.pk
    links.invite(actor=ward.admin, email="invited@test.example", roles=["physician"])
    upload = ward.upload(f"case,activity,time\n{IDENTIFIER},Triage,2024-01-01\n")
    run = ward.study("anomaly")
    return {
        "home": Expect(EVERY_ROLE),
        "audit": Expect(ADMIN),
        "people": Expect(ADMIN),
        "hospital_settings": Expect(ADMIN),
        "person": Expect(ADMIN, [person]),
        "remove_person": Expect(ADMIN, [person]),
        "password_link": Expect(ADMIN, [person]),
        "withdraw_invitation": Expect(ADMIN, [links.invitations_to(ward.hospital).get().pk]),
        "job": Expect(EVERY_ROLE, [run.job_id]),
        "datasets": Expect(EVERY_ROLE),
        "dataset_settings": Expect(ADMIN, [log]),
        "restore_version": Expect(ADMIN, [ward.log.current_id]),
        "delete_dataset": Expect(ADMIN, [log]),
        "new_upload": Expect(ADMIN, ["log"]),
        "upload_into": Expect(ADMIN, [log, "log"]),
        "upload": Expect(ADMIN, [upload.pk]),
        "discard_upload": Expect(ADMIN, [upload.pk]),
        "log:page": Expect(EVERY_ROLE, [log]),
        "log:studies": Expect(EVERY_ROLE, [log]),
        "log:start_standard": Expect(RESEARCHER, [log]),
        "log:cases": Expect(EVERY_ROLE, [log], shows_patients=True),
        "log:case": Expect(EVERY_ROLE, [log, ward.log.cases.first().pseudonym], shows_patients=True),
        "studies": Expect(EVERY_ROLE),
        "choose_study": Expect(RESEARCHER),
        "run": Expect(EVERY_ROLE, [run.pk]),
        "run_details": Expect(EVERY_ROLE, [run.pk]),
        "report": Expect(EVERY_ROLE, [run.pk]),
        "cancel_run": Expect(RESEARCHER, [run.pk]),
        "retry_run": Expect(RESEARCHER, [run.pk]),
        "delete_study": Expect(RESEARCHER, [run.pk]),
    }
