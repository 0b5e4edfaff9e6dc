from django.urls import URLResolver, include, path

from mining.patterns.forms.on_logs import LogPatternsForm
from mining.patterns.forms.studies import ClaimsForm, PatternForm
from mining.patterns.kinds import ON_CLAIMS, ON_LOGS
from mining.patterns.views import drafts, results
from mining.studies.services.kinds import StudyKind
from mining.studies.views.studies import form_routes


def _own_routes(address: str, kind: StudyKind, form: type[PatternForm]) -> URLResolver:
    routes = [
        *form_routes(kind, form, "patterns/form.html"),
        path("<int:run>/", results.results, name="results"),
    ]
    return path(address, include((routes, kind.name)))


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
    _own_routes("studies/case-crossover/", ON_CLAIMS, ClaimsForm),
    _own_routes("studies/log-patterns/", ON_LOGS, LogPatternsForm),
    path("studies/patterns/", include((_shared, "pattern"))),
]
