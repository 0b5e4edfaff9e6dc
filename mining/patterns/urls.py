"""The pages of pattern studies."""

from django.urls import include, path

from mining.patterns.views import drafts, log_results, results

STUDY_ROUTES = [path("<int:run>/", results.results, name="results")]
LOG_ROUTES = [path("<int:run>/", log_results.log_results, name="results")]
# For studies of claims and of logs alike.
_shared = [
    path("new/<int:dataset>/preview/", drafts.preview, name="preview"),
    path("new/<int:dataset>/rules/", drafts.check_rules, name="check_rules"),
    path("new/<int:dataset>/codes/", drafts.codes, name="codes"),
    path("<int:run>/<int:number>/", results.pattern, name="page"),
    path("<int:run>/cases/<slug:pseudonym>/", results.case, name="case"),
    path("<int:run>/flow/", results.flow, name="flow"),
    path("<int:run>/cohort/", results.cohort, name="cohort"),
    path("<int:run>/asp/", results.asp, name="asp"),
    path("<int:run>/export/", results.export, name="export"),
    path("<int:run>/definition/", results.definition, name="definition"),
    path("<int:run>/bundle/", results.bundle, name="bundle"),
]
urlpatterns = [
    path("studies/patterns/", include((_shared, "pattern"))),
]
