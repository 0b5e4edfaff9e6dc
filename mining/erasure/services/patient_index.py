"""Finds a patient's cases. A log that a recipe built may have one for each stay, and name its patient."""

from collections import defaultdict

from django.db.models import Max, Q, QuerySet

from careweb.accounts.models import Hospital
from mining.datasets.services import saved_recipes
from mining.datasets.services.logs.storage import attribute_text
from mining.models.datasets import Case, Dataset, Trace, Version


class PatientIndex:
    """Says whose each case is. One with no patient beside it is known by its own identifier."""

    def __init__(self, hospital: Hospital) -> None:
        self.hospital = hospital
        self.cases = Case.objects.filter(dataset__hospital=hospital)
        self._patient_of: dict[int, str] = {}
        stays: dict[str, set[int]] = defaultdict(set)
        built = Version.objects.filter(dataset__hospital=hospital, parent=None, source__has_key="recipe")
        revisions: dict[tuple[int | None, str], list[int]] = defaultdict(list)
        for version in built.defer("summary").order_by("pk"):
            if attribute := saved_recipes.patient_attribute(saved_recipes.for_later_files(version)):
                revisions[version.history_id, attribute].append(version.revision)
        for (history, attribute), own in revisions.items():
            traces = Trace.objects.filter(history=history, added__lte=own[-1], removed__gt=own[0])
            named = traces.values_list("case", attribute_text(attribute)).annotate(last=Max("added"))
            for key, patient, _ in named.order_by("last"):
                if patient:
                    self._patient_of[key] = patient
                    stays[patient].add(key)
        self._stays = {hospital.pseudonym(patient): keys for patient, keys in stays.items()}

    def name_of(self, case: Case) -> str:
        """Return the identifier of the case's patient."""
        return self._patient_of.get(case.pk, case.identifier)

    def patient(self, pseudonym: str) -> str:
        """Return a patient's pseudonym, given theirs or a stay's. A patient's comes first, even if erased."""
        if pseudonym in self._stays or self.hospital.erased_patients.filter(pseudonym=pseudonym).exists():
            return pseudonym
        named = self.cases.filter(pseudonym=pseudonym).order_by("dataset")
        stay = next((case for case in named if case.pk in self._patient_of), None)
        return self.hospital.pseudonym(self.name_of(stay)) if stay else pseudonym

    def cases_of(self, pseudonym: str) -> QuerySet[Case]:
        """Return the patient's cases, and those of other logs with one of their stays' identifiers."""
        stays = self._stays.get(pseudonym, set())
        as_stays = Q(
            pseudonym__in=self.cases.filter(pk__in=stays).values("pseudonym"), dataset__kind=Dataset.Kind.LOG
        )
        named = self.cases.filter(Q(pseudonym=pseudonym) | as_stays).values_list("pk", flat=True)
        # Stays and patients may be numbered alike, and stay 7 is not patient 7's.
        return self.cases.filter(pk__in=stays.union(key for key in named if key not in self._patient_of))
