"""Requests to erase a patient, and the patients who have been erased."""

from django.db import models
from django.urls import reverse

from careweb.accounts.models import Hospital
from mining.models.jobs import Job
from mining.models.monitors import Monitor
from mining.models.studies import Run


class Erasure(models.Model):
    """A request to erase a patient. A worker removes their records, then refits what was learnt from them."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="erasure")
    pseudonym = models.CharField(max_length=14, blank=True)  # Until it is done.
    asked_by = models.EmailField()  # As text, so that the request outlives the account.
    asked_at = models.DateTimeField()
    # False if it was asked for before stays were linked, when the admin was shown only cases of this name.
    finds_stays = models.BooleanField(default=True, db_default=False)
    records_removed = models.BooleanField(default=False)
    runs_emptied = models.PositiveIntegerField(null=True)  # Those that could not be computed again.

    def get_absolute_url(self) -> str:
        return reverse("erasure", args=[self.job.hospital_id, self.pk])


class Refit(models.Model):
    """A run or a monitor that had learnt from an erased patient."""

    erasure = models.ForeignKey(Erasure, models.CASCADE, related_name="refits")
    # No cascade: a run's results are cleared by deleting all that would go with it, and this row must stay.
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="refits")
    monitor = models.ForeignKey(Monitor, models.SET_NULL, null=True, related_name="refits")
    is_done = models.BooleanField(default=False)


class ErasedPatient(models.Model):
    """An erased patient, or a stay of one, who is left out of later files and live events."""

    hospital = models.ForeignKey(Hospital, models.CASCADE, related_name="erased_patients", db_index=False)
    pseudonym = models.CharField(max_length=14)
    stay_of = models.CharField(max_length=14, db_default="")  # The patient's pseudonym, if this is a stay's.
    may_be_stay = models.BooleanField(db_default=True)  # False if it is known to be only a patient's.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hospital", "pseudonym"], name="one_erased_patient")]
