"""Who may call each operation. Every module has `expectations(ward)`, from "method route" to `Call`."""

from dataclasses import dataclass, field


@dataclass
class Call:
    """A request that succeeds for these roles."""

    roles: set[str]
    arguments: list = field(default_factory=list)
    body: dict | None = None
    shows_patients: bool = False
    foreign_body: bool = False  # The body, not the address, names something of the hospital's.
