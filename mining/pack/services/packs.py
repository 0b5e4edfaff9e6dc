"""What one pack is about, and what it may tell."""

from dataclasses import dataclass
from functools import cached_property

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from mining.cases.services import criteria
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cases import Mask, start_days
from mining.engines.parameters import InvalidParameter
from mining.engines.stats.disclosure import Disclosure
from mining.indicators.services.measuring import Patients
from mining.models.datasets import Dataset
from mining.pack.services.periods import Span, spans_of, usual


@dataclass(frozen=True, eq=False)
class Pack:
    member: Member
    patients: Patients
    span: Span
    offered: list[Span]
    disclosure: Disclosure

    @property
    def log(self) -> Dataset:
        return self.patients.log

    @property
    def title(self) -> str:
        return f"{self.log}: committee’s pack for {self.span}"

    @cached_property
    def visibility(self) -> Visibility:
        """A pack is handed round, so it tells no unshared attribute or free text, whoever makes it."""
        return criteria.visibility_of(self.member, self.log, shared_only=True)

    @cached_property
    def arrived(self) -> Mask:
        """Mark the cases that began in the period."""
        days = start_days(self.patients.cases)
        return (days >= self.span.days.start) & (days < self.span.days.stop)


def pack_of(member: Member, log: Dataset, period: str = "", small: int = Disclosure.limit) -> Pack:
    """`period` is such as 2014-Q4 or 2014. Only those who may see patients choose what is `small`."""
    member.require(Permission.SEE_RESULTS)
    patients = Patients(log)
    spans = spans_of(patients.cases)
    if not (default := usual(spans)):
        raise Refusal(f"A pack needs a log with dates, and a year with over {Disclosure.limit} patients.")
    if not (span := next((it for it in spans if it.code == period), None) if period else default):
        raise InvalidParameter("period", f"The log has no such period. Give one such as {default.code}.")
    limit = small if member.can(Permission.SEE_IDENTITY) else Disclosure.limit
    return Pack(member, patients, span, spans, Disclosure(limit))
