from tests.site.api.routes import Call
from tests.site.claims import STUDY, add_claims
from tests.site.routes import ADMIN, EVERY_ROLE, RESEARCHER


def expectations(ward):
    claims = add_claims(ward)
    run = ward.study("patterns", claims, **STUDY).pk
    return {
        "get claims_files": Call(EVERY_ROLE, [claims.pk]),
        "delete claims_file": Call(ADMIN, [claims.pk, claims.claims_files.last().pk]),
        "get codes": Call(RESEARCHER, [claims.pk]),
        "get claims_patient": Call(
            EVERY_ROLE, [claims.pk, claims.cases.first().pseudonym], shows_patients=True
        ),
        "get patterns": Call(EVERY_ROLE, [run]),
        "get pattern_findings": Call(EVERY_ROLE, [run]),
        "get pattern_patients": Call(EVERY_ROLE, [run, 1], shows_patients=True),
        "get pattern_baseline": Call(EVERY_ROLE, [run]),
        "get pattern_checks": Call(EVERY_ROLE, [run]),
        "get patterns_csv": Call(EVERY_ROLE, [run]),
        "get patterns_bundle": Call(EVERY_ROLE, [run], shows_patients=True),
    }
