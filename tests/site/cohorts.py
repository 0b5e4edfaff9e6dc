"""Saving a cohort, and running a study on one."""

from mining.cases.services import saved
from mining.models.datasets import Cohort
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.ward import run_jobs


def save(ward, log, name, definition):
    return saved.save_cohort(
        actor=ward.researcher, cohort=Cohort(dataset=log), name=name, definition=definition
    )


def on_cohort(ward, cohort, kind, **parameters):
    started = studies.start_study(
        actor=ward.researcher,
        dataset=cohort.dataset,
        kind=kind,
        name="On a cohort",
        parameters=STUDY_KINDS[kind].parameters.checked(parameters),
        cohort=saved.frozen(cohort),
    )
    run_jobs()
    return studies.runs_of(ward.admin).get(pk=started.pk)
