"""Finds a patient's cases. A log may have one for each stay, and name its patient."""

from collections import defaultdict

from django.db.models import Exists, Max, Q, QuerySet

from careweb.accounts.models import Hospital
from mining.datasets.services import saved_recipes
from mining.datasets.services.logs.storage import attribute_text
from mining.erasure.services.numbering import compare_numbers
from mining.models.datasets import Case, Dataset, Trace, Version, of_hospital
from mining.models.erasures import Erasure
from mining.models.monitors import Monitor
from mining.monitors.services import patients as live_patients


class PatientIndex:
    """Says whose each case is. One with no patient beside it is known by its own identifier."""

    def __init__(self, hospital: Hospital, *, finds_stays: bool = True) -> None:
        self.hospital = hospital
        self.cases = Case.objects.filter(of_hospital(hospital))
        self._patient_of: dict[int, str] = {}
        stays: dict[str, set[int]] = defaultdict(set)
        by_patient, by_stay = set(), set()
        logs = Version.objects.filter(of_hospital(hospital), dataset__kind=Dataset.Kind.LOG, parent=None)
        revisions: dict[tuple[int | None, str], list[int]] = defaultdict(list)
        recipes = {}
        for version in logs.defer("summary").order_by("pk") if finds_stays else ():
            recipe = saved_recipes.read_by(version)
            if attribute := saved_recipes.patient_attribute(recipe):
                revisions[version.history_id, attribute].append(version.revision)
                recipes[version.history_id, attribute] = recipe
                by_stay.add(version.dataset_id)
            elif saved_recipes.has_case_per_patient(recipe):
                by_patient.add(version.dataset_id)
        for (history, attribute), own in revisions.items():
            traces = Trace.objects.filter(history=history, added__lte=own[-1], removed__gt=own[0])
            named = traces.values_list("case", attribute_text(attribute)).annotate(last=Max("added"))
            for key, patient, _ in named.order_by("last"):
                if saved_recipes.names_a_patient(recipes[history, attribute], patient):
                    self._patient_of[key] = patient
                    stays[patient].add(key)
        others = self.cases.filter(dataset__kind=Dataset.Kind.LOG).exclude(dataset__in=by_stay | by_patient)
        linked, unrelated = compare_numbers(self.cases.filter(dataset__in=by_stay), others, self._patient_of)
        for key, patient in linked.items():
            self._patient_of[key] = patient
            stays[patient].add(key)
        self._is_a_patient = Q(dataset__kind=Dataset.Kind.CLAIMS) | Q(dataset__in=by_patient | unrelated)
        monitors = Monitor.objects.filter(of_hospital(hospital))
        for monitor in monitors if finds_stays else ():
            for key, patient in live_patients.not_yet_logged(monitor):
                self._patient_of[key] = patient
                stays[patient].add(key)
        self._stays = {hospital.pseudonym(patient): keys for patient, keys in stays.items()}

    def name_of(self, case: Case) -> str:
        """Return the identifier of the case's patient."""
        return self._patient_of.get(case.pk, case.identifier)

    def patient(self, pseudonym: str) -> str:
        """Return a patient's pseudonym, given theirs or a stay's. A patient's comes first, even if erased."""
        if self.is_patient(pseudonym) or self.hospital.erased_patients.filter(pseudonym=pseudonym).exists():
            return pseudonym
        return self.patient_of_stay(pseudonym) or pseudonym

    def is_patient(self, pseudonym: str) -> bool:
        """Tell whether some dataset is known to have a patient, and not just a case, with this pseudonym."""
        named = self.cases.filter(self._is_a_patient, pseudonym=pseudonym).values_list("pk", flat=True)
        return pseudonym in self._stays or any(key not in self._patient_of for key in named)

    def patient_of_stay(self, pseudonym: str) -> str | None:
        named = self.cases.filter(pseudonym=pseudonym).order_by("dataset")
        stay = next((case for case in named if case.pk in self._patient_of), None)
        return self.hospital.pseudonym(self.name_of(stay)) if stay else None

    def stays_of(self, pseudonym: str) -> set[str]:
        """Return the pseudonyms of the patient's known stays, with any that an unfinished erasure listed."""
        known = self.cases.filter(pk__in=self._stays.get(pseudonym, ()))
        unfinished = Erasure.objects.filter(job__hospital=self.hospital, pseudonym=pseudonym)
        listed = self.hospital.erased_patients.filter(Exists(unfinished), stay_of=pseudonym)
        return {*known.values_list("pseudonym", flat=True), *listed.values_list("pseudonym", flat=True)}

    def namesakes_of(self, pseudonym: str) -> QuerySet[Case]:
        """Return the cases that have a number of the patient's stays, and are taken for other people's."""
        named = self.cases.filter(self._is_a_patient, pseudonym__in=self.stays_of(pseudonym) - {pseudonym})
        return (
            named.filter(dataset__kind=Dataset.Kind.LOG).select_related("dataset").order_by("dataset", "pk")
        )

    def cases_of(self, pseudonym: str) -> QuerySet[Case]:
        """Return the patient's cases, and those of other logs with one of their stays' identifiers."""
        stays = self._stays.get(pseudonym, set())
        as_stays = Q(pseudonym__in=self.stays_of(pseudonym)) & ~self._is_a_patient
        named = self.cases.filter(Q(pseudonym=pseudonym) | as_stays).values_list("pk", flat=True)
        # Stays and patients may be numbered alike, and stay 7 is not patient 7's.
        return self.cases.filter(pk__in=stays.union(key for key in named if key not in self._patient_of))
