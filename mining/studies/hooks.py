"""What studies add to the features below them. `mining.features` finds these by name."""

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.models.datasets import Case, Dataset
from mining.models.uploads import Upload
from mining.studies.forms import RefreshForm
from mining.studies.services import overview, refreshing, studies


def dataset_context(member: Member, dataset: Dataset) -> dict[str, object]:
    """List the dataset's studies on its overview."""
    own = list(studies.studies_of(member, with_hidden=True).filter(dataset=dataset))
    started = {study.kind for study in own}
    return {
        "studies": own,
        "cards": list(overview.cards(member, dataset, own)),
        "needing_more_cases": [
            kind for kind in studies.needing_more_cases(dataset) if kind.name not in started
        ],
        "is_busy": any(study.latest and study.latest.job.is_active for study in own),
    }


def settings_context(member: Member, dataset: Dataset) -> dict[str, object]:
    """Offer in a log's settings to refresh its studies."""
    offered = list(refreshing.offered(member, dataset))
    return {"refreshable": offered, "refresh_form": RefreshForm(None, offered)}


def case_context(member: Member, case: Case) -> dict[str, object]:
    """Show on a case's page what the studies found."""
    return {"findings": studies.findings_on(case, member=member)}


def after_import(upload: Upload, dataset: Dataset) -> None:
    """Start the standard studies, if whoever imported the file asked for them."""
    if upload.studied_by and upload.studied_by.can(Permission.RUN_STUDIES):
        studies.start_standard_studies(actor=upload.studied_by, dataset=dataset)
