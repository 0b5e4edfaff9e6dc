from django.core.files.uploadedfile import SimpleUploadedFile

from careweb.accounts import links
from mining.datasets.services.logs.storage import store_log
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from tests.site.routes import ADMIN, EVERY_ROLE, RESEARCHER, Expect, action, form_page
from tests.site.ward import IDENTIFIER, MARKED_SHEET, marked_log

ROWS = f"case,activity,time\n{IDENTIFIER},Triage,2024-01-01\n"


def a_file(_):
    return {"file": SimpleUploadedFile("ward.csv", ROWS.encode())}


def put_in_state(run, state):
    return lambda _: Job.objects.filter(pk=run.job_id).update(state=state)


def expectations(ward):
    log, person = ward.log.pk, ward.physician.pk
    links.invite(actor=ward.admin, email="invited@test.example", roles=["physician"])
    upload = ward.upload(ROWS)
    sheet, of_sheet = ward.upload(MARKED_SHEET), ward.import_tables(MARKED_SHEET)
    run = ward.study("anomaly")
    return {
        "home": Expect(EVERY_ROLE),
        "audit": Expect(ADMIN),
        "people": form_page(ADMIN, body={"email": "new@test.example", "roles": "physician"}),
        "hospital_settings": form_page(ADMIN, body={"hospital_name": "Renamed"}),
        "person": form_page(ADMIN, [person], {"roles": ["admin", "physician"]}),
        "remove_person": action(ADMIN, [person]),
        "password_link": action(ADMIN, [person]),
        "withdraw_invitation": action(ADMIN, [links.invitations_to(ward.hospital).get().pk]),
        "job": Expect(EVERY_ROLE, [run.job_id]),
        "datasets": Expect(EVERY_ROLE),
        "dataset_settings": form_page(ADMIN, [log], {"name": "Renamed"}),
        "restore_version": action(
            ADMIN,
            [ward.log.current_id],
            prepare=lambda _: store_log(Dataset.objects.get(pk=log), marked_log(5), {}),
        ),
        "delete_dataset": action(ADMIN, [log]),
        "new_upload": form_page(ADMIN, ["log"], prepare=a_file),
        "upload_into": form_page(ADMIN, [log, "log"], prepare=a_file),
        "upload": form_page(ADMIN, [upload.pk]),
        "upload_recipe": form_page(ADMIN, [sheet.pk], {"action": "import"}, shows_patients=True),
        "log:recipe": Expect(ADMIN, [of_sheet.pk]),
        "log:download_recipe": Expect(ADMIN, [of_sheet.pk]),
        "discard_upload": action(ADMIN, [upload.pk]),
        "log:page": Expect(EVERY_ROLE, [log]),
        "log_studies": Expect(EVERY_ROLE, [log]),
        "start_standard_studies": action(
            RESEARCHER, [log], prepare=lambda _: ward.log.studies.all().delete()
        ),
        "case:list": Expect(EVERY_ROLE, [log], shows_patients=True),
        "case:page": Expect(EVERY_ROLE, [log, ward.log.cases.first().pseudonym], shows_patients=True),
        "studies": Expect(EVERY_ROLE),
        "unusual_care": Expect(EVERY_ROLE),
        "pattern_studies": Expect(EVERY_ROLE),
        "refresh_studies": action(ADMIN, [log], {"studies": run.study_id}),
        "choose_study": Expect(RESEARCHER),
        "run": Expect(EVERY_ROLE, [run.pk], get=302),
        "run_details": Expect(EVERY_ROLE, [run.pk]),
        "report": Expect(EVERY_ROLE, [run.pk]),
        "cancel_run": action(RESEARCHER, [run.pk], prepare=put_in_state(run, Job.State.QUEUED)),
        "retry_run": action(RESEARCHER, [run.pk], prepare=put_in_state(run, Job.State.FAILED)),
        "delete_study": action(RESEARCHER, [run.pk]),
    }
