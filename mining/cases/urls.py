from django.urls import include, path

from mining.cases.views import cases, cohorts, criteria

_cohorts = [
    path("<int:dataset>/cohorts/", cohorts.cohort_list, name="list"),
    path("<int:dataset>/cohorts/new/", cohorts.new, name="new"),
    path("cohorts/<int:cohort>/", cohorts.page, name="page"),
    path("cohorts/<int:cohort>/change/", cohorts.change, name="change"),
    path("cohorts/<int:cohort>/delete/", cohorts.delete, name="delete"),
    path("cohorts/<int:cohort>/export.<slug:extension>", cohorts.export, name="export"),
]
_criteria = [
    path("<int:dataset>/criteria/row/", criteria.new_row, name="row"),
    path("<int:dataset>/criteria/suggestions/", criteria.suggestions, name="suggestions"),
]
_cases = [
    path("<int:dataset>/cases/", cases.case_list, name="list"),
    path("<int:dataset>/cases/<slug:pseudonym>/", cases.case, name="page"),
    path("<int:dataset>/export.<slug:extension>", cases.export, name="export"),
]
urlpatterns = [
    path("data/", include((_cohorts, "cohort"))),
    path("data/", include((_criteria, "criteria"))),
    path("data/logs/", include((_cases, "case"))),
]
