"""Who sees a run. It rests on the attributes and free text that it used, and researchers see it only while
all of those are shared: its settings, its results and who is in it would each tell their values.
"""

from collections.abc import Collection

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.engines.words import listed
from mining.models.datasets import Dataset
from mining.models.studies import Run


class Hidden(Refusal):
    template = "studies/hidden.html"

    def __init__(self, run: Run) -> None:
        super().__init__(
            f"This run used {unshared_in_words(run.study.dataset, run.attributes, run.free_text)}, which "
            "researchers may not see. Its settings and results come back if an admin shares that in the "
            "log’s settings."
        )
        self.run, self.has_unshared_attributes = run, has_unshared_attributes(run)
        self.other_runs = run.study.runs.filter(shown_to(None)).select_related("job").order_by("-number")[:1]


def sees_everything(member: Member | None) -> bool:
    """Tell whether the member sees every run. No member stands for any researcher."""
    return member is not None and member.can(Permission.SEE_IDENTITY)


def shown_to(member: Member | None, run: str = "", study: str = "study__") -> Q:
    """Return a filter for runs, or for rows that reach one and its study by these lookups."""
    if sees_everything(member):
        return Q()
    return Q(
        (f"{run}attributes__contained_by", F(f"{study}dataset__shared_attributes")),
        (f"{run}free_text__contained_by", F(f"{study}dataset__shared_free_text")),
    )


def visible_runs(member: Member | None, runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.filter(shown_to(member)).annotate(is_name_hidden=name_is_hidden(member, "study"))  # type: ignore[no-redef]


def check(member: Member, run: Run) -> None:
    if not sees_everything(member) and unshared_in_words(run.study.dataset, run.attributes, run.free_text):
        raise Hidden(run)


def check_settings(member: Member, run: Run) -> None:
    """Refuse a member who may not see a run's settings.

    Free text is only in a run's results, so it does not stand in the way of running it again.
    """
    if has_unshared_attributes(run):
        check(member, run)


def check_shared(dataset: Dataset, attributes: Collection[str], free_text: Collection[str]) -> None:
    """Refuse to start a run on what is not shared, whoever starts it."""
    if unshared := unshared_in_words(dataset, attributes, free_text):
        raise Refusal(
            f"These settings rest on {unshared}, which is not shared with studies. An admin can share it in "
            "the log’s settings."
        )


def has_unshared_attributes(run: Run) -> bool:
    return not set(run.attributes) <= set(run.study.dataset.shared_attributes)


def unshared_in_words(dataset: Dataset, attributes: Collection[str], free_text: Collection[str]) -> str:
    """Name those that are not shared. Empty if all are."""
    names = sorted(set(attributes) - set(dataset.shared_attributes))
    columns = [f"{column}s" for column in free_text if column not in dataset.shared_free_text]
    parts = [f"the attribute{'s' * (len(names) > 1)} {listed(names)}"] if names else []
    return " and ".join(parts + ([f"the free text among {' and '.join(columns)}"] if columns else []))


def name_is_hidden(member: Member | None, study: str) -> Exists | Value:
    """Mark whether the member loses a study's name, which can quote any of its runs' groups or cohorts."""
    if sees_everything(member):
        return Value(False)
    unshared = ~Q(attributes__contained_by=F("study__dataset__shared_attributes"))
    return Exists(Run.objects.filter(unshared, study=OuterRef(study)))
