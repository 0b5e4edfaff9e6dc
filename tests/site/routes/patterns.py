from mining.patterns.results.runs import PatternResults
from mining.patterns.services.case_patterns import rows_of_patient
from tests.site.claims import STUDY, add_claims
from tests.site.routes import ADMIN, EVERY_ROLE, RESEARCHER, Expect, action, form_page
from tests.site.ward import MARKUP


def patient_with_a_pattern(study):
    """One with a significant pattern if there is any, since their pages show more."""
    results, mined = PatternResults(study), study.mined_patients
    having = (it for it in mined.all()[:1000] if results.standing_out[rows_of_patient(results, it)].any())
    return next(having, mined.first()).pseudonym


def expectations(ward):
    claims = add_claims(ward)
    study = ward.study("patterns", claims, **STUDY, rules=f"% {MARKUP}")
    run, patient = study.pk, patient_with_a_pattern(study)
    on_log = ward.study("log_patterns", min_support=30, max_length=2).pk
    return {
        "claims:page": Expect(EVERY_ROLE, [claims.pk]),
        "claims:patient": Expect(EVERY_ROLE, [claims.pk, patient], shows_patients=True),
        "claims:remove_file": action(ADMIN, [claims.pk, claims.claims_files.first().pk]),
        "patterns:new": form_page(RESEARCHER, [claims.pk], {"study_name": "Seizures", "outcome": "G40"}),
        "patterns:again": form_page(RESEARCHER, [run]),
        "patterns:results": Expect(EVERY_ROLE, [run]),
        "log_patterns:new": form_page(RESEARCHER, [ward.log.pk]),
        "log_patterns:again": form_page(RESEARCHER, [on_log]),
        "log_patterns:results": Expect(EVERY_ROLE, [on_log]),
        "pattern:page": Expect(EVERY_ROLE, [run, 1], shows_patients=True),
        "pattern:case": Expect(EVERY_ROLE, [run, patient], shows_patients=True),
        "pattern:bundle": Expect(EVERY_ROLE, [run], shows_patients=True),
        **{
            f"pattern:{name}": action(RESEARCHER, [claims.pk], STUDY, post=200, writes=False)
            for name in ("preview", "check_rules", "codes")
        },
        **{
            f"pattern:{name}": Expect(EVERY_ROLE, [run])
            for name in ("flow", "cohort", "asp", "export", "definition")
        },
    }
