"""Who may use each route. Every module here has `expectations(ward)`, giving route name to `Expect`."""

from dataclasses import dataclass, field

ADMIN, RESEARCHER, PHYSICIAN = {"admin"}, {"researcher"}, {"physician"}
EVERY_ROLE = ADMIN | RESEARCHER | PHYSICIAN


@dataclass
class Expect:
    roles: set[str]
    arguments: list = field(default_factory=list)  # Those after the hospital's.
    shows_patients: bool = False  # Then the audit entry must list them.
