"""What each role may do. This table is the only place that says so."""

from enum import StrEnum, auto

from django.db import models


class Permission(StrEnum):
    SEE_RESULTS = auto()
    SEE_IDENTITY = auto()  # A case's identifier, dates and unshared attributes.
    RUN_STUDIES = auto()
    DESIGN_PATHWAYS = auto()
    REVIEW = auto()
    ASSIGN_REVIEWS = auto()
    ANNOTATE = auto()
    MANAGE_DATA = auto()
    MANAGE_MEMBERS = auto()
    READ_AUDIT = auto()
    SEE_OPERATIONS = auto()


class Role(models.TextChoices):
    PHYSICIAN = "physician"
    RESEARCHER = "researcher"
    ADMIN = "admin"


PERMISSIONS: dict[str, set[Permission]] = {
    Role.PHYSICIAN: {
        Permission.SEE_RESULTS,
        Permission.SEE_IDENTITY,
        Permission.DESIGN_PATHWAYS,
        Permission.REVIEW,
        Permission.ASSIGN_REVIEWS,
        Permission.ANNOTATE,
    },
    Role.RESEARCHER: {Permission.SEE_RESULTS, Permission.RUN_STUDIES, Permission.DESIGN_PATHWAYS},
    Role.ADMIN: {
        Permission.SEE_RESULTS,
        Permission.SEE_IDENTITY,
        Permission.ANNOTATE,
        Permission.ASSIGN_REVIEWS,
        Permission.MANAGE_DATA,
        Permission.MANAGE_MEMBERS,
        Permission.READ_AUDIT,
        Permission.SEE_OPERATIONS,
    },
}

EXPLANATIONS: dict[str, str] = {
    Role.PHYSICIAN: "reviews and labels cases, and sees them with identifiers and dates",
    Role.RESEARCHER: "runs studies, and sees cases under pseudonyms, without dates",
    Role.ADMIN: "uploads data, labels cases, manages people, and reads the audit trail; sees identifiers",
}


def roles_with(permission: Permission) -> list[str]:
    return [role for role, granted in PERMISSIONS.items() if permission in granted]
